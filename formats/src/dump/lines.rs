//! How a dump is laid out in lines, for writers that add to one in place.

use std::collections::HashSet;

use serde::Deserialize;

use super::VERSION;
use crate::process::Process;

/// Between two readings.
pub const SEPARATOR: &str = ",\n";
/// After the last reading.
pub const END: &str = "\n]}\n";
/// Ends the id of a reading that lists what another could not read.
pub const MISSING_SUFFIX: &str = "-missing";

/// The first line. `run` is the same for all processes that are to share the file.
pub fn header(process: &Process, run: &str) -> String {
    let process = serde_json::to_string(process).expect("it has only string keys");
    let run = serde_json::Value::from(run);
    format!("{{\"version\":{VERSION},\"run\":{run},\"process\":{process},\"readings\":[\n")
}

#[derive(Deserialize)]
pub struct Header {
    version: u32,
    pub run: String,
    pub process: Process,
}

impl Header {
    /// Nothing unless `bytes` start with a line that [`header`] made.
    pub fn at_start_of(bytes: &[u8]) -> Option<Self> {
        const LONGEST: usize = 4096;
        let end = bytes.iter().take(LONGEST).position(|&byte| byte == b'\n')?;
        let header: Self = serde_json::from_slice(&[&bytes[..end], b"]}"].concat()).ok()?;
        (header.version == VERSION).then_some(header)
    }
}

/// The id of the reading that a line starts with. No id holds a quote.
pub fn id(line: &[u8]) -> Option<&str> {
    let rest = line.strip_prefix(b"{\"id\":\"")?;
    str::from_utf8(&rest[..rest.iter().position(|&byte| byte == b'"')?]).ok()
}

/// For readings in the file's order, whether each still counts: a later one with its id replaces it.
pub fn still_count<'a>(ids: impl DoubleEndedIterator<Item = &'a str>) -> Vec<bool> {
    let mut later = HashSet::new();
    let counts = |id: &'a str| {
        let was_read_since = id.strip_suffix(MISSING_SUFFIX).is_some_and(|id| later.contains(id));
        later.insert(id) && !was_read_since
    };
    let mut verdicts: Vec<_> = ids.rev().map(counts).collect();
    verdicts.reverse();
    verdicts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_read_replaces_no_value_but_a_value_replaces_a_failure() {
        let ids = ["a", "b-missing", "a", "b", "a-missing"];
        assert_eq!(still_count(ids.into_iter()), [false, false, true, true, true]);
    }
}
