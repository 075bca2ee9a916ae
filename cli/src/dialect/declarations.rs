//! Declarations and macros as nvcc takes them.

use super::tokens::{self, Change, Token};

/// nvcc runs no constructor for a `__shared__` variable, and clang refuses one that has any. So
/// the declaration becomes that of a structure's members, with a reference for each name.
pub fn uninitialized_shared(text: &[u8], name: usize) -> Option<Vec<Change>> {
    let tokens = tokens::split(text);
    let at = tokens.iter().position(|it| it.start == name)?;
    let is_apart = |&at: &usize| {
        let token = &tokens[at];
        let line = text[..token.start].rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        [";", "{", "}"].iter().any(|it| token.is(it))
            || line.trim_ascii().starts_with(b"#")
            || token.is("#")
    };
    let first = (0..at).rfind(is_apart).map_or(0, |it| it + 1);
    let statement = &tokens[first..=(at..tokens.len()).find(|&it| tokens[it].is(";"))?];
    statement.iter().find(|it| it.is("__shared__"))?;

    let (mut names, mut depth) = (Vec::new(), 0);
    for [token, next] in statement.array_windows() {
        match token.text {
            b"(" | b"[" | b"<" => depth += 1,
            b")" | b"]" | b">" => depth -= 1,
            b"=" | b"{" | b"extern" if depth == 0 => return None,
            _ if depth == 0 && token.is_word() && [",", ";", "["].iter().any(|it| next.is(it)) => {
                names.push(String::from_utf8_lossy(token.text));
            }
            _ => {}
        }
    }
    let own = format!("__devshadow_shared_{}", names.first()?);
    let references =
        names.iter().map(|name| format!(" constexpr auto &{name} = {own}.value.{name};"));
    let end = format!(
        "; }}; __shared__ ::__devshadow_nvcc::Uninitialized<{own}_t> {own};{}",
        String::from_iter(references)
    );
    let is_storage = |it: &&Token| it.is("__shared__") || it.is("static") || it.is("__device__");
    let mut changes = vec![statement[0].prefixed(format!("struct {own}_t {{ "))];
    changes.extend(statement.iter().filter(is_storage).map(|it| it.replaced("")));
    changes.push(statement.last()?.replaced(end));
    Some(changes)
}

/// Makes the function whose name stands at `name` one of both sides, as nvcc takes it to be.
pub fn for_both_sides(text: &[u8], name: usize) -> Option<Change> {
    const ATTRIBUTES: &str = " __attribute__((host, device)) ";
    let tokens = tokens::split(text);
    let mut at = tokens.iter().position(|it| it.start == name)?;
    // The attribute goes before any `Outer<T>::`.
    while let [.., owner, one, two] = &tokens[..at]
        && one.is(":")
        && two.is(":")
    {
        at -= 3;
        let mut depth = i32::from(owner.is(">"));
        while depth > 0 {
            at = at.checked_sub(1)?;
            depth += i32::from(tokens[at].is(">")) - i32::from(tokens[at].is("<"));
        }
        at = at.checked_sub(usize::from(owner.is(">")))?;
    }
    let is_done = text[..tokens[at].start].ends_with(ATTRIBUTES.as_bytes());
    (!is_done).then(|| tokens[at].prefixed(ATTRIBUTES))
}

/// Makes the `Outer<T>::inner<` at `start` into `Outer<T>::template inner<`.
pub fn as_template(text: &[u8], start: usize) -> Option<Change> {
    let tokens = tokens::split(text);
    let (name, mut depth, mut last) =
        (&tokens[tokens.iter().position(|it| it.start == start)?..], 0, None);
    for [before, token, next] in name.array_windows() {
        depth += i32::from(token.is("<")) - i32::from(token.is(">"));
        match token.text {
            b"(" | b";" if depth <= 0 => break,
            _ if depth == 0 && before.is(":") && token.is_word() && next.is("<") => {
                last = Some(token)
            }
            _ => {}
        }
    }
    last.map(|it| it.prefixed("template "))
}

/// For each `#define UNROLL #pragma unroll` of the file.
pub fn pragmas_in_macros(text: &[u8]) -> Vec<Change> {
    let (tokens, mut changes) = (tokens::split(text), Vec::new());
    let ends_line = |[token, next]: &[Token; 2]| {
        let gap = &text[token.end()..next.start];
        gap.split_inclusive(|&byte| byte == b'\n')
            .any(|it| it.ends_with(b"\n") && !it.trim_ascii_end().ends_with(b"\\"))
    };
    let mut ends = tokens.array_windows().map(ends_line).chain([true]);
    for line in tokens.split_inclusive(|_| ends.next().unwrap_or(true)) {
        let [hash, define, body @ .., last] = line else { continue };
        let is_pragma = |[hash, word]: &&[Token; 2]| hash.is("#") && word.is("pragma");
        if let Some([inner, word]) =
            body.array_windows().find(is_pragma).filter(|_| hash.is("#") && define.is("define"))
        {
            changes.extend([
                inner.replaced(""),
                word.replaced("__DEVSHADOW_PRAGMA("),
                (last.end()..last.end(), b")".into()),
            ]);
        }
    }
    changes
}
