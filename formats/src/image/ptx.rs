//! The declarations of a PTX module. LLVM and nvcc both start each on a line of its own.

use super::{Contents, Symbol};
use crate::{Error, Result, record};

const WHAT: &str = "PTX";

/// Nothing unless this is PTX.
pub fn arch(bytes: &[u8]) -> Option<String> {
    const HEADER_LINES: usize = 200;
    let mut header = bytes.split(|&byte| byte == b'\n').take(HEADER_LINES);
    let number = header.find_map(|line| line.trim_ascii().strip_prefix(b".target sm_"))?;
    let digits = number.iter().take_while(|byte| byte.is_ascii_digit());
    Some(format!("compute_{}", digits.map(|&digit| char::from(digit)).collect::<String>()))
}

pub fn read(bytes: &[u8]) -> Result<Contents> {
    let text = String::from_utf8_lossy(bytes);
    if !text.lines().any(|line| line.trim_start().starts_with(".version")) {
        return Err(Error::corrupt("device image", "it is not ELF, PTX or bitcode"));
    }
    let mut contents = Contents::default();
    for line in text.lines().map(str::trim).filter(|line| line.starts_with('.')) {
        let (head, value) = line.split_once('=').unwrap_or((line, ""));
        let words: Vec<_> = head.trim_end_matches(';').split_whitespace().collect();
        if words.contains(&".extern") {
            continue;
        }
        if let Some(pair) = words.windows(2).find(|pair| pair[0] == ".entry") {
            let name = pair[1].split('(').next().unwrap_or_default();
            contents.kernels.push(name.into());
        } else if let Some(symbol) = variable(&words) {
            if symbol.name.starts_with(record::DEVICE_SYMBOL_PREFIX) {
                contents.manifests.extend(record::decode_all(&byte_list(value, symbol.size)?)?);
            } else {
                contents.variables.push(symbol);
            }
        }
    }
    Ok(contents)
}

/// Reads words such as `.visible .global .align 8 .b8 hits[16]`.
fn variable(words: &[&str]) -> Option<Symbol> {
    let local = ![".visible", ".weak", ".common"].contains(words.first()?);
    let constant = match *words.get(usize::from(!local))? {
        ".global" => false,
        ".const" => true,
        _ => return None,
    };
    let [.., element, declarator] = words else {
        return None;
    };
    let bits: u64 = element.get(2..)?.parse().ok()?;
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
}
