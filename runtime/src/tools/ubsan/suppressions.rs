//! Matching a kernel's finding against UBSan's suppression file.
//!
//! The runtime finds a function and a binary by the caller's address, which a kernel does not have.

use std::path::PathBuf;

use devshadow_formats::finding::Site;

/// `binaries` are those that the finding may come from. As for host code, nothing suppresses a fatal check.
pub fn cover(suppressions: &str, check: &str, site: &Site, binaries: &[PathBuf]) -> bool {
    let names = [site.function.readable(), site.file.to_string()];
    let is_covered = |pattern: &str| {
        let is_binary = |path: &PathBuf| matches(pattern, &path.to_string_lossy());
        names.iter().any(|name| matches(pattern, name))
            || !binaries.is_empty() && binaries.iter().all(is_binary)
    };
    let mut lines = suppressions.lines().filter_map(|line| line.trim().split_once(':'));
    !site.is_fatal && lines.any(|(kind, pattern)| kind == check && is_covered(pattern))
}

/// A pattern is found anywhere in the text, unless `^` or `$` ties it to an end. `*` is any text.
fn matches(pattern: &str, text: &str) -> bool {
    let text = format!("^{text}$");
    let find = |rest: &'_ str, part: &str| Some(rest.split_once(part)?.1.len());
    pattern
        .split('*')
        .try_fold(text.len(), |left, part| find(&text[text.len() - left..], part))
        .is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn patterns_are_read_as_the_runtime_reads_them() {
        let found = ["put", "^put(", "p*int)$", "^ut", "put$", "int*char"]
            .map(|it| super::matches(it, "put(char*, int)"));
        assert_eq!(found, [true, true, true, false, false, false]);
    }
}
