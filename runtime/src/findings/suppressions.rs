//! Lists of the findings to pass over. Each line is a check, a colon and a pattern.

use std::sync::LazyLock;
use std::{env, fs};

use devshadow_formats::environment::SUPPRESSIONS_VARIABLE;
use devshadow_formats::finding::Site;
use devshadow_formats::without_bom;

use crate::sys::error::warn;

/// The patterns that `list` has for `check`.
pub fn patterns<'a>(list: &'a str, check: &str) -> impl Iterator<Item = &'a str> {
    let lines = list.lines().filter_map(|line| line.trim().split_once(':'));
    lines.filter(move |(kind, _)| *kind == check).map(|(_, pattern)| pattern)
}

/// A pattern is found anywhere in the text, unless `^` or `$` ties it to an end. `*` is any text.
pub fn matches(pattern: &str, text: &str) -> bool {
    let text = format!("^{text}$");
    let find = |rest: &'_ str, part: &str| Some(rest.split_once(part)?.1.len());
    pattern
        .split('*')
        .try_fold(text.len(), |left, part| find(&text[text.len() - left..], part))
        .is_some()
}

/// Whether the file of [`SUPPRESSIONS_VARIABLE`] has a pattern for one of `names`.
pub fn cover(check: &str, names: &[String]) -> bool {
    static LIST: LazyLock<String> = LazyLock::new(|| {
        let Some(path) = env::var_os(SUPPRESSIONS_VARIABLE).filter(|it| !it.is_empty()) else {
            return String::new();
        };
        let read = fs::read(&path).inspect_err(|error| {
            warn(format_args!("nothing is suppressed: cannot read {path:?}, which {SUPPRESSIONS_VARIABLE} names: {error}"))
        });
        String::from_utf8_lossy(without_bom(&read.unwrap_or_default())).into()
    });
    patterns(&LIST, check).any(|pattern| names.iter().any(|name| matches(pattern, name)))
}

/// The site's function and file, and those of each inlined call.
pub fn names(site: &Site) -> Vec<String> {
    let calls = site.calls().flat_map(|[function, place]| {
        let is_position = |it: char| it.is_ascii_digit() || it == ':';
        [function.to_string(), place.to_string().trim_end_matches(is_position).into()]
    });
    [site.function.readable(), site.file.to_string()].into_iter().chain(calls).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn patterns_are_read_as_ubsan_reads_them() {
        let found = ["put", "^put(", "p*int)$", "^ut", "put$", "int*char"]
            .map(|it| super::matches(it, "put(char*, int)"));
        assert_eq!(found, [true, true, true, false, false, false]);
    }
}
