//! The functions and basic blocks of the PTX that nvcc writes for `-G`.

use std::collections::{BTreeSet, HashMap, HashSet};

/// A file's number in the PTX, and a line of it.
pub type Line = (u32, u32);

#[derive(Default)]
pub struct Module<'a> {
    pub files: HashMap<u32, String>,
    pub functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    pub name: &'a str,
    /// The row of its opening brace.
    pub row: usize,
    pub is_kernel: bool,
    /// It states its registers or its largest block.
    pub has_bounds: bool,
    /// Where its source starts, and the last line at which it returns.
    pub span: Option<(Line, u32)>,
    pub blocks: Vec<Block>,
}

#[derive(Default)]
pub struct Block {
    /// Of its first instruction.
    pub row: usize,
    pub lines: BTreeSet<Line>,
    /// The blocks after which it always runs.
    pub follows: Vec<usize>,
    /// It can also be reached by a choice, or by a call.
    pub is_chosen: bool,
}

pub fn code(row: &str) -> &str {
    row.split("//").next().unwrap_or_default().trim()
}

pub fn parse<'a>(rows: &[&'a str]) -> Module<'a> {
    let (mut module, mut head, mut open, mut depth) = (Module::default(), None, 0, 0);
    for (at, row) in rows.iter().enumerate() {
        if depth == 0
            && let Some((number, name)) = file(row)
        {
            module.files.insert(number, name);
            continue;
        }
        let (code, was_outside) = (code(row), depth == 0);
        if was_outside {
            head = function_name(code)
                .map(|name| (name, at))
                .or(head)
                .filter(|_| !code.ends_with(';'));
            open = at;
        }
        depth += code.matches('{').count() as i64 - code.matches('}').count() as i64;
        if depth == 0
            && !was_outside
            && let Some((name, start)) = head.take()
        {
            let is_bound =
                |row: &&str| [".maxntid", ".reqntid", ".maxnreg"].iter().any(|it| row.contains(it));
            let has_bounds = rows[start..open].iter().any(is_bound);
            let mut function = Function {
                name,
                row: open,
                is_kernel: rows[start].contains(".entry"),
                has_bounds,
                span: None,
                blocks: Vec::new(),
            };
            function.read_body(&rows[open..at]);
            module.functions.push(function);
        }
    }
    module
}

pub fn file(row: &str) -> Option<(u32, String)> {
    let (number, rest) = row.trim_start().strip_prefix(".file")?.split_once('"')?;
    Some((number.trim().parse().ok()?, rest.rsplit_once('"')?.0.into()))
}

fn function_name(code: &str) -> Option<&str> {
    let rest = code
        .split_once(".entry")
        .or(code.split_once(".func"))
        .filter(|_| code.starts_with('.'))?
        .1
        .trim_start();
    let rest = if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest };
    rest.split('(').next().map(str::trim)
}

/// The compiler's own labels. Inline assembly has others, and is left whole.
fn is_label(word: &str) -> bool {
    word.starts_with("$L__")
}

fn labels(code: &str) -> impl Iterator<Item = &str> {
    code.split([' ', '\t', ',', ';']).filter(|it| is_label(it) && !it.ends_with(':'))
}

impl Function<'_> {
    fn read_body(&mut self, rows: &[&str]) {
        let is_location = |row: &str| row.trim_start().split([' ', '\t']).next() == Some(".loc");
        let targets = HashSet::<_>::from_iter(
            rows.iter().filter(|it| !is_location(it)).flat_map(|it| labels(code(it))),
        );
        // A jump table lists its targets apart from the jump.
        let (mut jumps, mut tabled) = (Vec::new(), Vec::new());
        let (mut starts, mut pending) = (HashMap::new(), Vec::new());
        // How control gets here from the row above: always from a block, by a choice, or not at all.
        let (mut way, mut is_open) = (Some(None), false);
        let (mut line, mut last_line, mut is_in_statement, mut is_in_assembly) =
            (None, None, false, false);
        for (at, row) in rows.iter().enumerate() {
            let code = code(row);
            let starts_assembly = row.contains("// begin inline asm");
            is_in_assembly = is_in_assembly && !row.contains("// end inline asm");
            if is_in_assembly {
                continue;
            } else if is_location(row) {
                let mut numbers =
                    code.split_whitespace().skip(1).map(|it| it.trim_end_matches(',').parse().ok());
                line = numbers
                    .next()
                    .flatten()
                    .zip(numbers.next().flatten())
                    .filter(|it: &Line| it.1 > 0);
                self.span = self.span.or(line.map(|it| (it, it.1)));
                continue;
            } else if let Some(label) = code.strip_suffix(':') {
                if targets.contains(label) {
                    pending.push(label);
                    is_open = false;
                }
                continue;
            }
            let is_declaration = code.starts_with('.') || code.contains(": .");
            if is_in_statement || is_declaration {
                tabled.extend(labels(code));
                is_in_statement = !code.contains(';') && !code.starts_with(".pragma");
                continue;
            } else if code.trim_matches(['{', '}']).is_empty() && !starts_assembly {
                continue;
            }
            if !is_open {
                let (follows, is_chosen) = (Vec::from_iter(way.flatten()), way == Some(None));
                self.blocks.push(Block {
                    row: self.row + at,
                    follows,
                    is_chosen,
                    ..Block::default()
                });
                starts.extend(pending.drain(..).map(|label| (label, self.blocks.len() - 1)));
            }
            let block = self.blocks.len() - 1;
            // A line is not carried on into the next block, which other lines may lead to.
            last_line = line.or(last_line);
            self.blocks[block].lines.extend(line.take());
            (is_in_assembly, is_in_statement) =
                (starts_assembly, !starts_assembly && !code.contains(';'));

            let is_guarded = code.starts_with('@');
            let operation = code.split([' ', '\t']).nth(is_guarded.into()).unwrap_or_default();
            let operation = operation.split(['.', ';']).next().unwrap_or_default();
            is_open = !["bra", "brx", "ret", "exit", "trap"].contains(&operation);
            way = if is_open { Some(Some(block)) } else { is_guarded.then_some(None) };
            jumps.extend(
                labels(code)
                    .map(|label| (label, (!is_guarded && operation == "bra").then_some(block))),
            );
            if let (Some((first, last)), Some((file, line)), "ret") =
                (&mut self.span, last_line, operation)
            {
                *last = if file == first.0 { line.max(*last) } else { *last };
            }
        }
        for (label, from) in jumps.into_iter().chain(tabled.into_iter().map(|label| (label, None)))
        {
            if let Some(&target) = starts.get(label) {
                self.blocks[target].follows.extend(from);
                self.blocks[target].is_chosen |= from.is_none();
            }
        }
    }
}

/// A plain vector load or store that may be of the stack, as one for each element.
///
/// An optimised build keeps a local structure in registers, so a program can cast one to a `float4` that
/// it is not aligned for. With `-G` that would fault.
pub fn without_vector(row: &str) -> Option<String> {
    let (opcode, operands) = row.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let ([verb @ ("ld" | "st"), "v2" | "v4", ty]
    | [verb @ ("ld" | "st"), "local", "v2" | "v4", ty]) = Vec::from_iter(opcode.split('.'))[..]
    else {
        return None;
    };
    let between = |open, close| Some(operands.split_once(open)?.1.split_once(close)?.0);
    let (address, bytes) = (between('[', ']')?, ty.get(1..)?.parse::<i64>().ok()? / 8);
    let (base, start) = address.split_once('+').unwrap_or((address, "0"));
    let (start, space) =
        (start.parse::<i64>().ok()?, if opcode.contains(".local") { ".local" } else { "" });
    let one = |(value, index): (&str, i64)| {
        let at = format!("[{base}+{}]", start + index * bytes);
        let [first, second] = if verb == "ld" { [value, &at] } else { [&at, value] };
        format!("\t{verb}{space}.{ty} {first}, {second};\n")
    };
    let values = between('{', '}')?.split(',').map(str::trim).zip(0..);
    Some(values.filter(|it| it.0 != "_").map(one).collect())
}

#[cfg(test)]
mod tests {
    use super::without_vector;

    #[test]
    fn only_plain_vector_accesses_are_split() {
        assert_eq!(
            without_vector("\tld.v4.f32 \t{%f1, %f2, _, %f4}, [%rd1+-16];").unwrap(),
            "\tld.f32 %f1, [%rd1+-16];\n\tld.f32 %f2, [%rd1+-12];\n\tld.f32 %f4, [%rd1+-4];\n"
        );
        assert_eq!(
            without_vector("\tst.local.v2.u16 \t[%SP], {%rs1, 0};").unwrap(),
            "\tst.local.u16 [%SP+0], %rs1;\n\tst.local.u16 [%SP+2], 0;\n"
        );
        for kept in
            ["ld.volatile.v2.u64 {%rd1, %rd2}, [%rd3];", "st.param.v2.f32 [param0], {%f1, %f2};"]
        {
            assert_eq!(without_vector(kept), None);
        }
    }
}
