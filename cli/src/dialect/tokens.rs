//! Just enough of C++'s tokens to find one's way around a statement.

use std::ops::Range;

pub struct Token<'a> {
    pub text: &'a [u8],
    pub start: usize,
}

/// It replaces a range of bytes, and neither adds a line nor removes one.
pub type Change = (Range<usize>, Vec<u8>);

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_word(&self) -> bool {
        self.text[0].is_ascii_alphabetic() || self.text[0] == b'_'
    }

    pub fn is_string(&self) -> bool {
        self.text[0] == b'"'
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn prefixed(&self, text: impl Into<Vec<u8>>) -> Change {
        (self.start..self.start, text.into())
    }

    pub fn replaced(&self, text: impl Into<Vec<u8>>) -> Change {
        (self.start..self.end(), text.into())
    }
}

/// Comments and gaps are left out, and each mark is a token of its own.
pub fn split(text: &[u8]) -> Vec<Token<'_>> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    while let rest @ [first, ..] = &text[start..] {
        let until = |end: &[u8], from: usize| {
            let found = rest[from..].windows(end.len()).position(|it| it == end);
            found.map_or(rest.len(), |at| from + at + end.len())
        };
        let (length, is_token) = match rest {
            [b'/', b'/', ..] => (until(b"\n", 2), false),
            [b'/', b'*', ..] => (until(b"*/", 2), false),
            [b'"' | b'\'', ..] => (quoted_length(rest), true),
            _ if is_in_word(first) => (rest.iter().take_while(|it| is_in_word(it)).count(), true),
            _ => (1, !first.is_ascii_whitespace() && *first != b'\\'),
        };
        tokens.extend(is_token.then(|| Token { text: &rest[..length], start }));
        start += length;
    }
    tokens
}

/// An apostrophe in a number or in skipped text opens nothing beyond its line.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\\' => at += if text[at..].starts_with(b"\\\r\n") { 3 } else { 2 },
            b'\n' => return 1,
            _ if byte == text[0] => return at + 1,
            _ => at += 1,
        }
    }
    1
}
