//! From the definitions in a unit's text to what an outline says of those on one side.

use std::collections::HashMap;

use devshadow_formats::outline::{Function, Kind};
use devshadow_formats::saved_run::Side;

use super::scan::{self, Definition};
use super::tokens::Token;

/// Each with the number of its file.
pub fn on(side: Side, tokens: &[Token]) -> Vec<(usize, Function)> {
    let all = scan::definitions(tokens);
    let mut mentions: HashMap<_, u32> = all
        .iter()
        .filter(|it| it.is_constexpr)
        .flat_map(|it| it.path.last())
        .map(|&it| (it, 0))
        .collect();
    tokens.iter().for_each(|token| _ = mentions.get_mut(token.text).map(|count| *count += 1));

    let describe = |(index, definition): (usize, &Definition)| {
        let (open, close) = (&tokens[definition.body.start], &tokens[definition.body.end]);
        let is_mentioned = |&name| name == b"operator" || mentions.get(name) > Some(&1);
        let kind = kind(definition, side, definition.path.last().is_some_and(is_mentioned))?;
        let body = &tokens[definition.body.start..=definition.body.end];
        if open.file != close.file || open.line > close.line || only_forbids_its_use(body) {
            return None;
        }
        let inner = all[index + 1..].iter().take_while(|it| it.body.start < definition.body.end);
        let has_choice = definition.is_template
            && body.windows(2).any(|it| it[0].text == b"if" && it[1].text == b"constexpr");
        let statements = has_choice.then(|| statements(tokens, definition, inner));
        let name = definition.path.iter().map(|it| String::from_utf8_lossy(it));
        let is_counted = matches!(kind, Kind::Plain | Kind::Template);
        let function = Function {
            kind,
            name: Vec::from_iter(name.filter(|_| kind == Kind::Template)).join("::"),
            span: [open.line, close.line],
            lines: runs(open, body.iter().filter(|_| is_counted)),
            statements: runs(open, statements.into_iter().flatten()),
        };
        Some((open.file, function))
    };
    all.iter().enumerate().filter_map(describe).collect()
}

/// Nothing if it is the other side's.
fn kind(definition: &Definition, side: Side, is_mentioned: bool) -> Option<Kind> {
    let is_here = match side {
        Side::Host => definition.is_marked_host || !definition.is_marked_device,
        Side::Device => definition.is_marked_device,
    };
    match definition {
        Definition { path, .. } if path.is_empty() => Some(Kind::Lambda),
        // One that nothing names is not used at compile time either.
        Definition { is_constexpr: true, .. } if side == Side::Device || is_mentioned => {
            Some(Kind::Constexpr)
        }
        Definition { is_template: true, .. } => is_here.then_some(Kind::Template),
        _ => is_here.then_some(Kind::Plain),
    }
}

/// A template whose body is one `static_assert` is there to never be instantiated.
fn only_forbids_its_use(body: &[Token]) -> bool {
    matches!(body, [_, first, open, .., _, _] if first.text == b"static_assert"
        && open.partner + 2 == body[0].partner)
}

/// The tokens that make code, less those of the `inner` lambdas.
fn statements<'a, 'b>(
    tokens: &'a [Token<'a>],
    definition: &Definition,
    inner: impl Iterator<Item = &'b Definition<'b>>,
) -> Vec<&'a Token<'a>> {
    let ends: HashMap<_, _> = inner.map(|it| (it.body.start, it.body.end)).collect();
    let (mut kept, mut at) = (Vec::new(), definition.body.start);
    while at < definition.body.end {
        let partner = |at: usize| tokens.get(at).map_or(at, |it| it.partner);
        at = 1 + match tokens[at].text {
            b"if" if tokens[at + 1].text == b"constexpr" => partner(at + 2),
            b"static_assert" | b"using" | b"typedef" | b"constexpr" => {
                (at..definition.body.end).find(|&it| tokens[it].text == b";").unwrap_or(at)
            }
            b"{" | b"}" | b")" | b";" | b"else" => ends.get(&at).copied().unwrap_or(at),
            _ => {
                kept.push(&tokens[at]);
                at
            }
        };
    }
    kept
}

/// The first and last line of each run of lines that the tokens in the file of `open` are on.
fn runs<'a>(open: &Token, tokens: impl Iterator<Item = &'a Token<'a>>) -> Vec<[u32; 2]> {
    let mut runs: Vec<[u32; 2]> = Vec::new();
    for &Token { line, .. } in tokens.filter(|token| token.file == open.file) {
        match runs.last_mut() {
            Some([_, last]) if line <= *last + 1 => *last = line.max(*last),
            _ => runs.push([line; 2]),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::super::tokens::Tokens;
    use super::*;

    fn outline(side: Side, source: &str) -> Vec<Function> {
        let source = format!("# 1 \"a.cu\"\n{source}").replace("DEVICE", "__attribute__((device))");
        let tokens = Tokens::read(source.as_bytes(), |_| true);
        on(side, &tokens.list).into_iter().map(|(_, function)| function).collect()
    }

    fn summary(side: Side, source: &str) -> String {
        let describe = |it: &Function| format!("{:?} {}{:?}", it.kind, it.name, it.span);
        Vec::from_iter(outline(side, source).iter().map(describe)).join("; ")
    }

    #[test]
    fn bodies_are_told_from_other_braces() {
        for (source, expected) in [
            ("namespace a::b { template <class T = X<1>> T f(T) {\n} }", "Template a::f[1, 2]"),
            (
                "template <class T> struct S : B<void(int)> { public: void f() const {} };",
                "Template S::f[1, 1]",
            ),
            ("template <class T> S<T>::S() : a{1}, B<T>{2}, c(3)\n{\n}", "Template S[2, 3]"),
            (
                "template <> struct __attribute__((aligned(8))) S<int> { void f() {} };",
                "Plain [1, 1]",
            ),
            (
                "template <class T> bool operator<(T, T) {} bool operator()(auto) {}",
                "Template operator[1, 1]; Template operator[1, 1]",
            ),
            ("template <class T> S &operator=(T) {}", "Template operator[1, 1]"),
            (
                "template <class T> std::function<void(T)> v{g}; enum class E { a }; int x[] = {1};",
                "",
            ),
            ("template <class T> void f(T) requires requires(T a) { a; }\n{}", "Template f[2, 2]"),
            (
                "template <int N, enable_if_t<N < 4 && X<N>{}, int> = 0> void f() {}",
                "Template f[1, 1]",
            ),
            ("extern \"C\" { void f() try {\n} catch (...) {\n} }", "Plain [1, 3]"),
            ("auto s = R\"x(\n{ )\" )x\"; char c = '{'; int n = 1'0;\nvoid f() {}", "Plain [3, 3]"),
            (
                "void f() { a[1] = b[2]; auto g = [&](int) mutable -> A<B> {\n}; }",
                "Plain [1, 2]; Lambda [1, 2]",
            ),
            ("template <class T> void f() { static_assert(no<T>, \"\"); }", ""),
            (
                "#pragma once\n# 7 \"grammar.y\"\nvoid f() {}\n# 4 \"a.cu\"\nvoid g() {}",
                "Plain [4, 4]",
            ),
        ] {
            assert_eq!(summary(Side::Host, source), expected, "{source}");
        }
    }

    #[test]
    fn each_side_has_its_own_functions() {
        let source = "template <class T> DEVICE void a() {}\ntemplate <class T> void b() {}\n\
                      constexpr int used() {}\nconstexpr int unused() {} int n = used();";
        assert_eq!(summary(Side::Host, source), "Template b[2, 2]; Constexpr [3, 3]; Plain [4, 4]");
        assert_eq!(
            summary(Side::Device, source),
            "Template a[1, 1]; Constexpr [3, 3]; Constexpr [4, 4]"
        );
    }

    #[test]
    fn statements_leave_out_what_only_the_compiler_runs() {
        let source = "template <class T> void f() {\nif constexpr (a) {\ng();\n\n} else {\n\
                      static_assert(b);\n}\nh([] {\ni();\n});\n}";
        let function = outline(Side::Host, source).remove(0);
        assert_eq!(function.lines, [[1, 3], [5, 11]]);
        assert_eq!(function.statements, [[3, 3], [8, 8]]);
    }
}
