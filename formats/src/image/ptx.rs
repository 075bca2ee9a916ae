//! The declarations of a PTX module. LLVM and nvcc both start each on a line of its own.

use super::{Contents, Symbol};
use crate::{Error, Name, Result, record};

const WHAT: &str = "PTX";

/// Nothing unless this is PTX.
pub fn arch(bytes: &[u8]) -> Option<String> {
    const HEADER_LINES: usize = 200;
    let mut header = bytes.split(|&byte| byte == b'\n').take(HEADER_LINES);
    let number = header.find_map(|line| line.trim_ascii().strip_prefix(b".target sm_"))?;
    let name = number.iter().take_while(|byte| byte.is_ascii_alphanumeric());
    Some(format!("compute_{}", name.map(|&byte| char::from(byte)).collect::<String>()))
}

pub fn read(bytes: &[u8]) -> Result<Contents> {
    let text = String::from_utf8_lossy(bytes);
    if !text.lines().any(|line| line.trim_start().starts_with(".version")) {
        return Err(Error::unsupported("it is not ELF, PTX or bitcode"));
    }
    let mut contents = Contents::default();
    for line in text.lines().map(str::trim).filter(|line| line.starts_with('.')) {
        let line = line.split_once("//").map_or(line, |(code, _)| code.trim_end());
        let (head, value) = line.split_once('=').unwrap_or((line, ""));
        let words: Vec<_> = head.trim_end_matches(';').split_whitespace().collect();
        if words.contains(&".extern") {
            continue;
        }
        if let Some(pair) = words.windows(2).find(|pair| pair[0] == ".entry") {
            let name = pair[1].split('(').next().unwrap_or_default();
            contents.kernels.push(name.into());
        } else if declares_data(&words) {
            let Some(symbol) = variable(&words) else {
                let head = Name::from(head.trim());
                return Err(Error::unsupported(format!(
                    "the declaration `{head}` is not understood"
                )));
            };
            if symbol.name.starts_with(record::DEVICE_SYMBOL_PREFIX) {
                contents.manifests.extend(record::decode_all(&byte_list(value, symbol.size)?)?);
            } else {
                contents.variables.push(symbol);
            }
        }
    }
    Ok(contents)
}

const LINKAGES: [&str; 3] = [".visible", ".weak", ".common"];

fn declares_data(words: &[&str]) -> bool {
    let space = words.iter().find(|word| !LINKAGES.contains(word));
    let is_handle = [".texref", ".surfref", ".samplerref"].iter().any(|it| words.contains(it));
    space.is_some_and(|space| [".global", ".const"].contains(space)) && !is_handle
}

/// Reads words such as `.visible .global .align 8 .b8 hits[16]`.
fn variable(words: &[&str]) -> Option<Symbol> {
    let (local, constant) = (!LINKAGES.contains(&words[0]), words.contains(&".const"));
    let [.., before, element, declarator] = words else {
        return None;
    };
    let lanes = before.strip_prefix(".v").map_or(Some(1), |lanes| lanes.parse::<u8>().ok())?;
    let bits =
        element.strip_prefix('.')?.trim_start_matches(char::is_alphabetic).parse::<u8>().ok()?;
    let bits = u64::from(bits) * u64::from(lanes);
    let mut parts = declarator.split('[');
    let name = parts.next()?.into();
    let size = parts.try_fold(bits / 8, |size, extent| {
        size.checked_mul(extent.strip_suffix(']')?.parse().ok()?)
    })?;
    Some(Symbol {
        name,
        size,
        constant,
        managed: words.contains(&".attribute(.managed)"),
        local,
        weak: words[0] == ".weak",
        reachable: true,
    })
}

/// Reads `{68, 69, 86};`, from which LLVM leaves out trailing zeros.
fn byte_list(value: &str, size: u64) -> Result<Vec<u8>> {
    const MOST_ZEROS_LEFT_OUT: usize = 16;
    let items = value.trim_matches([' ', '{', '}', ';']).split(',');
    let bytes: std::result::Result<Vec<u8>, _> = items.map(|item| item.trim().parse()).collect();
    let mut bytes = bytes.map_err(|error| Error::corrupt(WHAT, error))?;
    bytes.resize((size as usize).min(bytes.len() + MOST_ZEROS_LEFT_OUT), 0);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn definitions_are_listed_with_their_sizes() {
        let ptx = ".version 8.5\r\n.visible .global .align 8 .u64 hits = 3;\n\
            .const .align 4 .b8 table[4][3];\n.extern .global .u32 other;\n\
            .shared .u32 tile;\n.visible .entry k(\n.param .u64 .ptr .global .align 1 p\n";
        let contents = super::read(ptx.as_bytes()).unwrap();
        let describe = |s: &super::Symbol| (s.name.to_string(), s.size, s.constant, s.local);
        let found: Vec<_> = contents.variables.iter().map(describe).collect();
        assert_eq!(found, [("hits".into(), 8, false, false), ("table".into(), 12, true, true)]);
        assert_eq!(contents.kernels, ["k".into()]);
    }

    #[test]
    fn a_declaration_is_read_or_refused() {
        let read =
            |line| super::read(format!(".version 8.5\n.global .texref t;\n{line}").as_bytes());
        assert_eq!(read(".global .v4 .f32 v; // = 1").unwrap().variables[0].size, 16);
        assert!(read(".global .u32 a, b;").unwrap_err().is_unsupported());
    }
}
