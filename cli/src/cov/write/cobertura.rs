//! The report as Cobertura's XML, which GitLab, Jenkins and Azure read.

use std::time::SystemTime;

use super::escaped;
use crate::cov::model::{File, Line, Report, Tallies, Tally};
use crate::files;

/// Jenkins reads `hits` into a Java `int`, and takes one that does not fit for 0.
const MOST_HITS: u64 = i32::MAX as u64;

/// GitLab drops each file whose name does not start from the repository's folder.
pub fn write(report: &Report) -> String {
    let total @ Tallies { lines, branches, .. } = report.total.combined;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let classes = report.files.iter().map(|file| class(file, &text(&file.label(&report.root))));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<coverage {rates} lines-covered="{}" lines-valid="{}" branches-covered="{}" branches-valid="{}" version="{}" timestamp="{now}">
<sources><source>{}</source></sources>
<packages><package name="." {rates}><classes>
{}</classes></package></packages>
</coverage>
"#,
        lines.covered,
        lines.count,
        branches.covered,
        branches.count,
        env!("CARGO_PKG_VERSION"),
        text(&files::label(&report.root)),
        String::from_iter(classes),
        rates = rates(total),
    )
}

/// XML has no way to write these two.
fn text(label: &str) -> String {
    escaped(label).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn rates(Tallies { lines, branches, .. }: Tallies) -> String {
    let rate = |it: Tally| if it.count == 0 { 1.0 } else { it.covered as f64 / it.count as f64 };
    format!(r#"line-rate="{}" branch-rate="{}" complexity="0""#, rate(lines), rate(branches))
}

fn class(file: &File, name: &str) -> String {
    format!(
        "<class name=\"{name}\" filename=\"{name}\" {}><methods/><lines>\n{}</lines></class>\n",
        rates(file.figures.combined),
        String::from_iter(file.combined.lines.iter().map(line)),
    )
}

fn line((number, line): (&u32, &Line)) -> String {
    let ways = line.branches.iter().flat_map(|branch| &branch.counts);
    let branch = match Tally::of(ways.map(|&count| count > 0)) {
        Tally { count: 0, .. } => r#"branch="false""#.into(),
        Tally { covered, count } => {
            let percentage = 100 * covered / count;
            format!(r#"branch="true" condition-coverage="{percentage}% ({covered}/{count})""#)
        }
    };
    format!("<line number=\"{number}\" hits=\"{}\" {branch}/>\n", line.hits.count.min(MOST_HITS))
}
