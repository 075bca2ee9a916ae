//! The comments with which lcov's and gcovr's users leave lines and branches out of a report.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

static STARTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::new(["LCOV_EXCL_", "GCOVR_EXCL_", "GCOV_EXCL_"]).expect("the patterns are short")
});

#[derive(Default)]
pub struct Exclusions {
    pub lines: BTreeSet<u32>,
    pub branches: BTreeSet<u32>,
    /// Each asks that the function which starts there or next be left out.
    pub functions: Vec<u32>,
    /// The line of a section that has a start and no stop. It leaves nothing out.
    pub unclosed: Option<u32>,
}

impl Exclusions {
    pub fn of(text: &[u8]) -> Self {
        let (mut all, mut line, mut passed) = (Self::default(), 1, 0);
        let (mut lines_from, mut branches_from) = (None, None);
        for found in STARTS.find_iter(text) {
            line += text[passed..found.end()].iter().filter(|&&byte| byte == b'\n').count() as u32;
            passed = found.end();
            let word = text[passed..].split(|&it| !it.is_ascii_uppercase() && it != b'_').next();
            let word = word.unwrap_or_default();
            let (excluded, from, word) = match word.strip_prefix(b"BR_") {
                Some(word) => (&mut all.branches, &mut branches_from, word),
                None => (&mut all.lines, &mut lines_from, word),
            };
            match word {
                b"LINE" => _ = excluded.insert(line),
                b"START" => _ = from.get_or_insert(line),
                b"STOP" => excluded.extend(from.take().into_iter().flat_map(|from| from..=line)),
                b"FUNCTION" => all.functions.push(line),
                _ => {}
            }
        }
        Self { unclosed: lines_from.or(branches_from), ..all }
    }
}
