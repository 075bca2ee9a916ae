//! Reading the accesses in inline PTX. Operands are numbered as in the text.

use std::collections::HashMap;

#[derive(Debug, PartialEq)]
pub struct Reference {
    pub verb: &'static str,
    /// The operand that holds the address, and the bytes that are added to it.
    pub operand: usize,
    pub displacement: i64,
    /// The address counts from the start of shared memory.
    pub is_shared: bool,
    pub length: Length,
    pub alignment: u64,
    /// It happens only if this operand is nonzero, or only if it is zero.
    pub guard: Option<Guard>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Bytes(u64),
    Operand(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guard {
    pub operand: usize,
    pub is_nonzero: bool,
}

/// Also says whether the text has an access that is not understood.
pub fn references(text: &str) -> (Vec<Reference>, bool) {
    let code =
        String::from_iter(text.lines().flat_map(|it| [it.split("//").next().unwrap_or(it), " "]));
    let (mut all, mut has_more, mut predicates) = (Vec::new(), false, HashMap::new());
    for statement in code.split(';') {
        let statement =
            statement.trim_start_matches(|it: char| it.is_whitespace() || "{}".contains(it));
        let (predicate, statement) = match statement.strip_prefix('@') {
            Some(rest) => first_word(rest),
            None => ("", statement),
        };
        let (opcode, operands) = first_word(statement);
        let (words, operands) =
            (Vec::from_iter(opcode.split('.')), Vec::from_iter(operands.split(',').map(str::trim)));
        match (&words[..], &operands[..]) {
            // Any access may be jumped over.
            (["bra", ..], _) => return (Vec::new(), code.contains('[')),
            (["setp", test @ ("ne" | "eq"), _], &[name, value, "0"]) if predicate.is_empty() => {
                let guard =
                    number(value).map(|operand| Guard { operand, is_nonzero: *test == "ne" });
                predicates.insert(name, guard);
            }
            _ if !statement.contains('[') || opcode.contains("prefetch") => {
                predicates.remove(operands[0]);
            }
            _ => match guard(predicate, &predicates).and_then(|it| read(&words, &operands, it)) {
                Some(found) => all.extend(found),
                None => has_more = true,
            },
        }
    }
    (all, has_more)
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(
        text.find(|it: char| it.is_whitespace() || "[{".contains(it)).unwrap_or(text.len()),
    )
}

fn number(operand: &str) -> Option<usize> {
    operand.strip_prefix('$')?.trim_matches(['{', '}']).parse().ok()
}

/// Nothing if the predicate's value is not known.
fn guard(predicate: &str, known: &HashMap<&str, Option<Guard>>) -> Option<Option<Guard>> {
    if predicate.is_empty() {
        return Some(None);
    }
    let guard = (*known.get(predicate.trim_start_matches('!'))?)?;
    Some(Some(Guard { is_nonzero: guard.is_nonzero != predicate.starts_with('!'), ..guard }))
}

fn read(words: &[&str], operands: &[&str], guard: Option<Guard>) -> Option<Vec<Reference>> {
    let is_space = |word: &&&str| {
        ["global", "shared", "local", "const", "param"].iter().any(|it| word.starts_with(it))
    };
    let mut spaces = words.iter().filter(is_space);
    let mut addresses = operands.iter().filter(|it| it.starts_with('['));
    let mut next = |verb, length, alignment| {
        let is_shared = match spaces.next().copied() {
            None | Some("global") => false,
            Some("shared" | "shared::cta") => true,
            _ => return None,
        };
        let address = addresses.next()?.strip_prefix('[')?.strip_suffix(']')?;
        let (base, displacement) = address.split_once('+').unwrap_or((address, "0"));
        let (operand, displacement) = (number(base.trim())?, displacement.trim().parse().ok()?);
        Some(Reference { verb, operand, displacement, is_shared, length, alignment, guard })
    };
    let length = |index: usize| {
        let text = operands.get(index)?;
        text.parse().ok().map(Length::Bytes).or_else(|| number(text).map(Length::Operand))
    };
    let mut whole = |verb, bytes| Some(vec![next(verb, Length::Bytes(bytes), bytes)?]);
    match words {
        ["ld" | "ldu", ..] => whole("read", bytes(words)?),
        ["st" | "red", "async" | "bulk", ..] => None,
        ["st", ..] => whole("write", bytes(words)?),
        ["atom" | "red", ..] => whole("atomic update", bytes(words)?),
        // With fewer than four matrices, some threads' addresses are not used.
        ["ldmatrix", ..] if words.contains(&"x4") && words.contains(&"m8n8") => whole("read", 16),
        ["stmatrix", ..] if words.contains(&"x4") && words.contains(&"m8n8") => whole("write", 16),
        ["cp", "async", "ca" | "cg", ..] => {
            // A fourth operand is how much is read, unless it is a hint for the cache.
            let is_hint = words.contains(&"L2::cache_hint") && operands.len() == 4;
            let read = length(if operands.len() > 3 && !is_hint { 3 } else { 2 })?;
            let alignment = if let Length::Bytes(bytes) = length(2)? { bytes } else { 4 };
            Some(vec![next("write", length(2)?, alignment)?, next("read", read, alignment)?])
        }
        ["cp", "async", "bulk", ..] if !words.contains(&"tensor") => {
            // An address in a cluster's shared memory may be another block's.
            let sides = [next("write", length(2)?, 16), next("read", length(2)?, 16)];
            (!words.contains(&"shared::cluster")).then(|| sides.into_iter().collect())?
        }
        _ => None,
    }
}

/// Of the value that the opcode's type and vector length give.
fn bytes(words: &[&str]) -> Option<u64> {
    let lanes = words.iter().find_map(|it| it.strip_prefix('v')?.parse().ok()).unwrap_or(1);
    let bits = words.iter().rev().find_map(|word| {
        let digits = ["bf", "b", "u", "s", "f"].iter().find_map(|it| word.strip_prefix(it))?;
        let (bits, count) = digits.split_once('x').unwrap_or((digits, "1"));
        Some(bits.parse::<u64>().ok()? * count.parse::<u64>().ok()?)
    })?;
    Some(lanes * bits / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(text: &str) -> Vec<String> {
        let (all, has_more) = references(text);
        let describe = |it: Reference| {
            let space = if it.is_shared { "shared " } else { "" };
            let guard = it.guard.map(|it| format!(" if ${} is {}", it.operand, it.is_nonzero));
            let Reference { verb, operand, displacement, length, .. } = it;
            format!(
                "{verb} {length:?} at {space}${operand}+{displacement}{}",
                guard.unwrap_or_default()
            )
        };
        all.into_iter().map(describe).chain(has_more.then(|| "more".into())).collect()
    }

    #[test]
    fn accesses_are_read_with_their_sizes_and_guards() {
        let cases: [(&str, &[&str]); 10] = [
            ("ld.global.nc.L2::128B.v4.f32 {$0,$1,$2,$3}, [$4+16];", &["read Bytes(16) at $4+16"]),
            (
                "st.volatile.shared.u16[$0], $1; // ld.u8 $0, [$1];",
                &["write Bytes(2) at shared $0+0"],
            ),
            ("red.add.noftz.bf16x2 [ ${0} + -4 ], $1;", &["atomic update Bytes(4) at $0+-4"]),
            (
                "{\n .reg .pred p; setp.ne.b32 p, $2, 0;\n @!p ld.global.u64 $0, [$1]; }",
                &["read Bytes(8) at $1+0 if $2 is false"],
            ),
            (
                "cp.async.cg.shared.global [$0], [$1], 16, $2; cp.async.wait_all;",
                &["write Bytes(16) at shared $0+0", "read Operand(2) at $1+0"],
            ),
            ("setp.ne.b32 p, $2, 0; not.pred p, p; @p ld.u8 $0, [$1];", &["more"]),
            ("@q bra over; ld.u8 $0, [$1]; over:", &["more"]),
            ("ld.shared::cluster.u32 $0, [$1];", &["more"]),
            ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {$0}, [$1];", &["more"]),
            ("prefetch.global.L2 [$0]; mov.u32 $1, %laneid;", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(summary(text), expected, "{text}");
        }
    }
}
