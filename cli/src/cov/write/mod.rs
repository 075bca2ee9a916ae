//! The report in each of its formats.

pub mod cobertura;
pub mod html;
pub mod json;
pub mod lcov;
pub mod markdown;
pub mod table;

use std::collections::BTreeSet;

use super::model::Report;
use crate::files::some_of;

/// Text inside HTML or XML. It must have no control characters, like a [label](crate::files::label).
fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            _ => escaped.push(character),
        }
    }
    escaped
}

/// The figure that lcov, Cobertura and `--fail-under-lines` have.
fn headline(report: &Report) -> String {
    let lines = report.total.combined.lines;
    let (covered, count, percentage) = (lines.covered, lines.count, lines.percentage());
    let has_both = (report.total.host.lines + report.total.device.lines).count > count;
    let rule = if has_both { "; a line of both sides counts as the device's" } else { "" };
    format!("{covered} of {count} lines ran ({percentage}){rule}.")
}

/// What the figures leave out. `quote` keeps a user's text from being taken for markup.
fn remarks(report: &Report, quote: impl Fn(&str) -> String) -> Vec<String> {
    let quoted = |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(|it| quote(it)));
    let mut remarks = Vec::new();
    if !report.dependencies.is_empty() {
        let mut libraries = Vec::from_iter(&report.dependencies);
        libraries.sort_by_key(|(_, files)| std::cmp::Reverse(**files));
        let names = some_of(&Vec::from_iter(libraries.iter().map(|it| quote(it.0))), ", ");
        let count: usize = report.dependencies.values().sum();
        let files = if count == 1 { "file" } else { "files" };
        remarks.push(format!("Left out as dependencies: {count} {files} of {names}. To count them, add `--include '*'`."));
    }
    if !report.without_host_code.is_empty() {
        let names = some_of(&quoted(&report.without_host_code), ", ");
        remarks.push(format!(
            "Left out, since C and C++ files may run it uncounted: the host code of {names}. To count it, add `--include`."
        ));
    }
    if !report.for_other_architectures.is_empty() {
        let names = some_of(&quoted(&report.for_other_architectures), "; ");
        remarks
            .push(format!("Code for GPU architectures that did not run is left out, in: {names}"));
    }
    if !report.by_nvcc.is_empty() {
        let names = quoted(&report.by_nvcc).join(", ");
        remarks.push(format!(
            "Built by nvcc or NVRTC, so the sanitizers did not check them, and at most their device lines are covered: {names}"
        ));
    }
    remarks
}
