//! The tokens of the preprocessor's output, each with the file and line that it came from.

use devshadow_formats::Name;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a [u8],
    /// An index into [`Tokens::files`].
    pub file: usize,
    pub line: u32,
    /// For an opening bracket, the index of the one that closes it.
    pub partner: usize,
}

pub struct Tokens<'a> {
    /// Each file that was read, with whether its tokens are here. The unit's own comes first.
    pub files: Vec<(Name, bool)>,
    pub list: Vec<Token<'a>>,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text.first().is_some_and(|&it| is_in_word(it) && !it.is_ascii_digit())
    }

    pub fn is_literal(&self) -> bool {
        self.text.first().is_some_and(|it| it.is_ascii_digit() || b"\"'".contains(it))
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(&byte) || !byte.is_ascii()
}

impl<'a> Tokens<'a> {
    pub fn read(mut rest: &'a [u8], mut is_wanted: impl FnMut(&Name) -> bool) -> Self {
        let mut tokens = Self { files: Vec::new(), list: Vec::new() };
        let mut numbers = std::collections::HashMap::new();
        // The files that are open, and the one of them that tokens are kept for.
        let (mut open, mut current, mut line) = (Vec::new(), None, 0_u32);
        while !rest.is_empty() {
            let text = rest.split_inclusive(|&byte| byte == b'\n').next().unwrap_or(rest);
            if let Some((number, name, flag)) = marker(text) {
                if flag == Some(b'2') {
                    open.pop();
                } else if flag == Some(b'1') || open.is_empty() {
                    open.push(*numbers.entry(name.clone()).or_insert_with(|| {
                        tokens.files.push((name.clone(), is_wanted(&name)));
                        tokens.files.len() - 1
                    }));
                }
                // After `#line` the text claims to be another file's, which no report believes.
                let is_kept = |&file: &usize| tokens.files[file].1 && tokens.files[file].0 == name;
                (current, line, rest) =
                    (open.last().copied().filter(is_kept), number, &rest[text.len()..]);
            } else if let Some(file) =
                current.filter(|_| !text.trim_ascii_start().starts_with(b"#"))
            {
                rest = tokens.read_line(rest, file, &mut line);
            } else {
                (line, rest) = (line.saturating_add(1), &rest[text.len()..]);
            }
        }
        tokens.pair_brackets();
        tokens
    }

    /// Returns what follows the line, which a raw string may carry on over several.
    fn read_line(&mut self, mut rest: &'a [u8], file: usize, line: &mut u32) -> &'a [u8] {
        while !rest.is_empty() {
            let text;
            (text, rest) = rest.split_at(length_of_token(rest));
            if !text[0].is_ascii_whitespace() {
                let text = &text[text
                    .iter()
                    .position(|&it| it == b'"')
                    .filter(|_| is_in_word(text[0]))
                    .unwrap_or(0)..];
                self.list.push(Token { text, file, line: *line, partner: self.list.len() });
            }
            *line = line.saturating_add(text.iter().filter(|&&byte| byte == b'\n').count() as u32);
            if text == b"\n" {
                break;
            }
        }
        rest
    }

    fn pair_brackets(&mut self) {
        let mut open = Vec::new();
        for index in 0..self.list.len() {
            match self.list[index].text {
                b"(" | b"[" | b"{" => open.push(index),
                b")" | b"]" | b"}" => {
                    open.pop().into_iter().for_each(|it| self.list[it].partner = index)
                }
                _ => {}
            }
        }
    }
}

fn length_of_token(text: &[u8]) -> usize {
    let word = text.iter().take_while(|&&byte| is_in_word(byte)).count();
    match text {
        [b'0'..=b'9', ..] => {
            text.iter().take_while(|&&byte| is_in_word(byte) || b".'".contains(&byte)).count()
        }
        _ if word > 0 && text[word - 1] == b'R' && text.get(word) == Some(&b'"') => {
            let delimiter = text[word + 1..].split(|&byte| byte == b'(').next().unwrap_or_default();
            let end = [b")", delimiter, b"\""].concat();
            text.windows(end.len()).position(|it| it == end).map_or(text.len(), |at| at + end.len())
        }
        _ if word > 0 => word,
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            while text.get(at).is_some_and(|byte| byte != quote && *byte != b'\n') {
                at += if text[at] == b'\\' { 2 } else { 1 };
            }
            text.len().min(at + usize::from(text.get(at) == Some(quote)))
        }
        [b':', b':', ..]
        | [b'-', b'>', ..]
        | [b'<', b'<', ..]
        | [b'<' | b'>' | b'=' | b'!', b'=', ..] => 2,
        _ => 1,
    }
}

/// The parts of `# LINE "FILE" FLAG`. Flag 1 enters a file, and 2 returns to one.
fn marker(line: &[u8]) -> Option<(u32, Name, Option<u8>)> {
    let line = line.strip_prefix(b"# ")?;
    let (number, rest) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
    let (mut rest, mut name) = (rest.strip_prefix(b" \"")?, Vec::new());
    loop {
        let (byte, length) = match *rest {
            [b'"', ..] => break,
            [b'\\', a @ b'0'..=b'3', b, c, ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (byte, 2),
            _ => (*rest.first()?, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
    Some((str::from_utf8(number).ok()?.parse().ok()?, name[..].into(), rest.get(2).copied()))
}
