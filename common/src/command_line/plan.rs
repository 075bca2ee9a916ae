//! What clang's driver prints for `-###`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::{CommandLine, split_words};

/// The `-cc1` jobs that it would run.
pub fn planned_jobs(plan: &[u8]) -> Vec<CommandLine> {
    let parse =
        |line| CommandLine::parse(split_words(line).into_iter().skip(1).map(OsString::from_vec));
    job_lines(plan).into_iter().map(parse).filter(CommandLine::is_cc1).collect()
}

/// Each starts with a quoted word. A line break inside quotes belongs to a path.
fn job_lines(mut plan: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::new();
    while !plan.is_empty() {
        let (is_job, mut is_quoted, mut is_escaped) = (plan.starts_with(b" \""), false, false);
        let end = plan.iter().position(|&byte| {
            is_quoted ^= is_job && byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            byte == b'\n' && !is_quoted
        });
        let line;
        (line, plan) = plan.split_at(end.map_or(plan.len(), |end| end + 1));
        lines.extend(is_job.then_some(line));
    }
    lines
}
