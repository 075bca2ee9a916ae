//! Names that a target accepts, and the names by which people know a variable.

use devshadow_formats::Name;
pub use devshadow_formats::hash;
use devshadow_formats::manifest::Language;

pub fn is_legal(name: &Name, language: Language) -> bool {
    let Ok(text) = str::from_utf8(name.as_bytes()) else {
        return false;
    };
    match language {
        Language::Cuda => {
            // The last three are not in the PTX manual, but ptxas rejects them.
            const RESERVED: [&str; 7] =
                ["", "_", "$", "WARP_SZ", "function_name", "inlined_at", "A7"];
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte))
                && !text.starts_with(|first: char| first.is_ascii_digit())
                && !RESERVED.contains(&text)
        }
        // AMD's runtime takes `NAME.kd` for a kernel.
        Language::Hip => is_legal_in_elf(name) && !text.ends_with(".kd"),
    }
}

/// `@` starts a symbol version, `.L` a temporary label, and not every assembler reads escapes.
pub fn is_legal_in_elf(name: &Name) -> bool {
    let is_special = |character: char| character.is_control() || "@\"\\".contains(character);
    let is_plain = |text: &str| !matches!(text, "" | ".") && !text.contains(is_special);
    str::from_utf8(name.as_bytes()).is_ok_and(is_plain) && !name.starts_with(".L")
}

/// The name itself if it is legal. Otherwise the result depends on the name alone,
/// so that all units agree, and holds a hash of it, so that `a.b` and `a-b` stay apart.
pub fn legal(name: &Name, language: Language) -> String {
    if is_legal(name, language) {
        return name.to_string();
    }
    let plain = |&byte: &u8| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' };
    let stem: String = name.as_bytes().iter().map(plain).collect();
    let start = if stem.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
    format!("{start}{stem}_{:016x}", hash(name))
}

/// The name less the `.N` with which LLVM tells a variable's parts and namesakes apart.
pub fn without_number(name: &Name) -> Name {
    let mut bytes = name.as_bytes();
    while let Some(dot) = bytes.iter().rposition(|&byte| byte == b'.')
        && dot + 1 < bytes.len()
        && bytes[dot + 1..].iter().all(u8::is_ascii_digit)
    {
        bytes = &bytes[..dot];
    }
    bytes.into()
}

/// Whether all of it is the mangled name of a C++ entity.
pub fn is_mangled(name: &Name) -> bool {
    let name = without_number(name);
    !name.as_bytes().contains(&b'.') && name.demangled().is_some()
}

/// A source static that clang has made external: its own name, and clang's CUID hash.
pub fn split_static(name: &Name) -> Option<(Name, &str)> {
    name.split_cuid().filter(|(base, _)| is_mangled(base))
}

pub fn is_function_static(name: &Name) -> bool {
    name.starts_with("_ZZ") && is_mangled(name)
}

/// What a glob is tried on: the IR name, and the source name with and without its namespaces.
pub fn spellings(name: &Name) -> Vec<String> {
    let mut spellings = vec![String::from_utf8_lossy(name.as_bytes()).into_owned()];
    if let Some(source) = name.without_cuid().demangled() {
        let template = source.split('<').next().unwrap_or_default();
        spellings.extend(template.rsplit("::").next().map(str::to_owned));
        spellings.extend([source.replace("(anonymous namespace)::", ""), source]);
    }
    spellings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_clangs() {
        assert_eq!(hash("abc"), 0xb04f_d23c_9850_0190);
    }

    #[test]
    fn odd_names_become_legal_and_stay_apart() {
        let names =
            ["a.b", "a-b", "a_b", "1a", "_", "A7", "é", ".Lx", "x@y", "k.kd"].map(Name::from);
        for language in [Language::Cuda, Language::Hip] {
            let symbols: std::collections::HashSet<_> =
                names.iter().map(|name| legal(name, language)).collect();
            assert_eq!(symbols.len(), names.len());
            assert!(symbols.into_iter().all(|symbol| is_legal(&symbol.into(), language)));
        }
    }

    #[test]
    fn a_static_answers_to_its_source_name() {
        let spellings = spellings(&"_ZN2ns12_GLOBAL__N_11sE".into());
        assert!(["s", "ns::s"].iter().all(|name| spellings.contains(&name.to_string())));
    }
}
