//! Finding the definitions of functions among tokens.
//!
//! The compiler has accepted the text and expanded its macros, so brackets and a few keywords are
//! enough to tell a function's body from a class, a namespace or an initialiser.

use std::ops::Range;

use super::tokens::Token;

/// A `(` after one of these does not start a function's parameters.
const TAKE_ARGUMENTS: [&[u8]; 10] = [
    b"__attribute__",
    b"__declspec",
    b"__typeof__",
    b"__asm__",
    b"_Alignas",
    b"alignas",
    b"asm",
    b"decltype",
    b"explicit",
    b"requires",
];

/// Deeper scopes are passed over, so that no input can exhaust the stack.
const DEEPEST: usize = 256;

#[derive(Default)]
pub struct Definition<'a> {
    /// With the classes and namespaces around it. Empty for a lambda.
    pub path: Vec<&'a [u8]>,
    /// From its `{` up to its `}`.
    pub body: Range<usize>,
    pub is_template: bool,
    pub is_constexpr: bool,
    pub is_marked_host: bool,
    pub is_marked_device: bool,
}

/// What a declaration has said so far.
#[derive(Default)]
struct Head<'a> {
    function: Definition<'a>,
    name: &'a [u8],
    opens_scope: bool,
    has_parameters: bool,
    has_initialisers: bool,
}

struct Scanner<'a, 'b> {
    tokens: &'b [Token<'a>],
    scopes: Vec<&'a [u8]>,
    found: Vec<Definition<'a>>,
}

/// In the order in which their bodies start.
pub fn definitions<'a>(tokens: &[Token<'a>]) -> Vec<Definition<'a>> {
    let mut scanner = Scanner { tokens, scopes: Vec::new(), found: Vec::new() };
    scanner.scope(0..tokens.len(), false);
    scanner.found.sort_by_key(|it| it.body.start);
    scanner.found
}

impl<'a> Scanner<'a, '_> {
    fn text(&self, at: usize) -> &'a [u8] {
        self.tokens.get(at).map_or(b"", |token| token.text)
    }

    /// The index after a token, or after all that it opens.
    fn after(&self, at: usize) -> usize {
        self.tokens.get(at).map_or(at, |token| token.partner) + 1
    }

    fn scope(&mut self, range: Range<usize>, is_in_template: bool) {
        let mut at = range.start;
        while at < range.end && self.scopes.len() < DEEPEST {
            at = self.declaration(at..range.end, is_in_template);
        }
    }

    /// Returns the index after the declaration that starts the range.
    fn declaration(
        &mut self,
        Range { start: mut at, end }: Range<usize>,
        is_in_template: bool,
    ) -> usize {
        let mut head = Head::default();
        head.function.is_template = is_in_template;
        while at < end {
            let (before, next) = (self.text(at.wrapping_sub(1)), self.text(at + 1));
            match self.text(at) {
                b";" => return at + 1,
                b"=" => return self.initialiser(at..end, head.function.is_template),
                b"{" if self.is_expression_at(at, &head) => {
                    self.lambdas(at..self.after(at), head.function.is_template)
                }
                b"{" if head.has_parameters => return self.function(at, head),
                b"{" => {
                    self.scopes.push(head.name);
                    self.scope(at + 1..self.tokens[at].partner, head.function.is_template);
                    self.scopes.pop();
                    return self.after(at);
                }
                b"(" => self.parentheses(at, &mut head),
                b":" if head.has_parameters => head.has_initialisers = true,
                b"<" => {
                    // `template <>` makes no template.
                    head.function.is_template |= before == b"template" && next != b">";
                    at = self.after_angles(at).unwrap_or(at + 1);
                    continue;
                }
                b"operator" if !head.has_parameters => {
                    head.name = b"operator";
                    at += if next == b"(" { 3 } else { 1 };
                    at = (at..end).find(|&it| matches!(self.text(it), b"(" | b";")).unwrap_or(end);
                    continue;
                }
                b"constexpr" | b"consteval" => head.function.is_constexpr = true,
                b"namespace" | b"class" | b"struct" | b"union" if before != b"enum" => {
                    head.opens_scope = true;
                    head.name = if next == b"{" { b"" } else { head.name };
                }
                b"extern" => head.opens_scope |= self.text(at + 2) == b"{",
                // A class's name is followed by its bases, and a function's by its parameters.
                word if self.tokens[at].is_word() && !head.has_parameters => {
                    let is_class_named = head.opens_scope && !head.name.is_empty();
                    let is_name = !is_class_named || next == b"(";
                    if is_name
                        && !TAKE_ARGUMENTS.contains(&word)
                        && !matches!(
                            word,
                            b"template" | b"public" | b"private" | b"protected" | b"inline"
                        )
                    {
                        head.name = word;
                    }
                }
                _ => {}
            }
            at = self.after(at);
        }
        end
    }

    /// Whether a `{` in a declaration starts a value or a requirement, and not a body or a scope.
    fn is_expression_at(&self, at: usize, head: &Head) -> bool {
        let Some(before) = at.checked_sub(1).map(|it| &self.tokens[it]) else { return true };
        let follows_requires = (at.saturating_sub(64)..at)
            .rfind(|&it| self.after(it) == at && it + 1 < at)
            .is_some_and(|open| {
                open >= 2
                    && self.text(open - 1) == b"requires"
                    && matches!(self.text(open - 2), b"requires" | b"&" | b"|")
            });
        before.text == b"requires"
            || follows_requires
            || head.has_initialisers && (before.is_word() || before.text == b">")
            || !head.has_parameters && !head.opens_scope
    }

    fn parentheses(&mut self, at: usize, head: &mut Head) {
        let inside = &self.tokens[at..self.tokens[at].partner];
        let has = |word: &[u8]| inside.iter().any(|token| token.text == word);
        match self.text(at.wrapping_sub(1)) {
            b"__attribute__" => {
                head.function.is_marked_host |= has(b"host");
                head.function.is_marked_device |= has(b"device") || has(b"global");
            }
            word if TAKE_ARGUMENTS.contains(&word) => {}
            _ => {
                head.function.is_template |= !head.has_parameters && has(b"auto");
                head.has_parameters = true;
                self.lambdas(at..self.after(at), head.function.is_template);
            }
        }
    }

    /// The index after the `>` that closes the `<` here, unless that is a comparison.
    fn after_angles(&self, mut at: usize) -> Option<usize> {
        let mut depth = 0;
        loop {
            match self.text(at) {
                b"<" if depth == 0 || self.opens_angles(at) => depth += 1,
                b">" if depth == 1 => return Some(at + 1),
                b">" => depth -= 1,
                b"{" if matches!(self.text(at - 1), b")" | b"const" | b"noexcept") => return None,
                b"" | b";" | b")" | b"]" | b"}" => return None,
                _ => {}
            }
            at = self.after(at);
        }
    }

    /// `N < 4 && …` and `N < 4, …>` compare; `Array<4>` and `Array<4, T>` cannot be told from the
    /// second, and are far more common.
    fn opens_angles(&self, at: usize) -> bool {
        let is_compared = self.tokens.get(at + 1).is_some_and(Token::is_literal)
            && matches!(self.text(at + 2), b"&" | b"|" | b"?");
        self.tokens[at - 1].is_word() && !is_compared
    }

    fn initialiser(&mut self, range: Range<usize>, is_in_template: bool) -> usize {
        let mut at = range.start;
        while at < range.end && self.text(at) != b";" {
            at = self.after(at);
        }
        self.lambdas(range.start..at, is_in_template);
        at + 1
    }

    fn function(&mut self, open: usize, Head { mut function, name, .. }: Head<'a>) -> usize {
        let mut after = self.after(open);
        while self.text(after) == b"catch" {
            after = self.after(self.after(after + 1));
        }
        function.path =
            self.scopes.iter().chain([&name]).copied().filter(|it| !it.is_empty()).collect();
        function.body = open..after.min(self.tokens.len()) - 1;
        self.lambdas(function.body.clone(), function.is_template);
        self.found.push(function);
        after
    }

    fn lambdas(&mut self, range: Range<usize>, is_in_template: bool) {
        for at in range {
            let Some(open) = (self.text(at) == b"[").then(|| self.body_of_lambda(at)).flatten()
            else {
                continue;
            };
            let is_generic =
                self.text(self.after(at)) == b"<" || (at..open).any(|it| self.text(it) == b"auto");
            let (body, is_template) =
                (open..self.tokens[open].partner, is_in_template || is_generic);
            self.found.push(Definition { body, is_template, ..Definition::default() });
        }
    }

    /// The `{` of the lambda that the `[` here starts, if it does.
    fn body_of_lambda(&self, captures: usize) -> Option<usize> {
        let before = &self.tokens[captures.checked_sub(1)?];
        let is_operand = before.is_literal()
            || matches!(before.text, b")" | b"]" | b"[" | b">" | b"*")
            || before.is_word() && !matches!(before.text, b"return" | b"else" | b"co_return");
        if is_operand || self.text(captures + 1) == b"[" {
            return None;
        }
        let mut at = self.after(captures);
        loop {
            at = match self.text(at) {
                b"{" => return Some(at),
                b"<" => self.after_angles(at)?,
                b"(" | b"[" | b"::" | b"->" | b"*" | b"&" => self.after(at),
                _ => self.tokens.get(at).filter(|it| it.is_word()).map(|_| at + 1)?,
            };
        }
    }
}
