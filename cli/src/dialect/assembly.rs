//! Inline assembly as nvcc takes it: `%laneid` for `%%laneid`, and operands with no comma between them.

use super::tokens::{self, Change, Token};

/// For every statement of the file, since clang names only some at a time.
pub fn changes(text: &[u8]) -> Vec<Change> {
    let tokens = tokens::split(text);
    let is_keyword = |it: &Token| it.is("asm") || it.is("__asm") || it.is("__asm__");
    let starts = (0..tokens.len()).filter(|&at| is_keyword(&tokens[at]));
    starts.flat_map(|at| in_statement(&tokens[at + 1..])).collect()
}

fn in_statement(tokens: &[Token]) -> Vec<Change> {
    let qualifiers = tokens.iter().take_while(|it| it.is_word()).count();
    let [open, tokens @ ..] = &tokens[qualifiers..] else { return Vec::new() };
    let (mut changes, mut depth, mut has_operands, mut before) = (Vec::new(), 0, false, open);
    for token in tokens.iter().take_while(|it| open.is("(") && !it.is(";")) {
        match token.text {
            b"(" => depth += 1,
            b")" if depth == 0 => break,
            b")" => depth -= 1,
            b":" if depth == 0 => has_operands = true,
            _ if token.is_string() && !has_operands => changes.extend(single_percents(token)),
            _ if token.is_string() && depth == 0 && before.is(")") => {
                changes.push(token.prefixed(","))
            }
            _ => {}
        }
        before = token;
    }
    // With no operands, a `%` is plain text for clang too.
    if has_operands { changes } else { Vec::new() }
}

fn single_percents(string: &Token) -> Vec<Change> {
    let (mut changes, mut at) = (Vec::new(), 0);
    while at < string.text.len() {
        match &string.text[at..] {
            [b'%', b'%', ..] => at += 1,
            // This is the one operand modifier that PTX has.
            [b'%', b'n', b'0'..=b'9', ..] => {}
            [b'%', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                changes.push((string.start + at..string.start + at, b"%".into()))
            }
            _ => {}
        }
        at += 1;
    }
    changes
}
