//! The report as Cobertura's XML, which GitLab, Jenkins and Azure read.

use std::collections::BTreeMap;
use std::ops::Add;
use std::time::SystemTime;

use super::figures::Tally;
use super::lcov::File;
use super::markup::escaped;
use super::selection::Files;
use crate::files;

pub fn write(all: &[File], chosen: &Files) -> String {
    let lines = Tally::of(all.iter().flat_map(File::lines).map(|(_, count)| count));
    let branches = Tally::of(all.iter().flat_map(File::branches).map(|(_, count)| count));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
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
        escaped(&files::label(&chosen.here)),
        all.iter().map(|file| class(file, &escaped(&chosen.label(&file.path)))).collect::<String>(),
        rates = rates(lines, branches),
    )
}

fn rates(lines: Tally, branches: Tally) -> String {
    let rate = |it: Tally| if it.count == 0 { 1.0 } else { it.covered as f64 / it.count as f64 };
    format!(r#"line-rate="{}" branch-rate="{}" complexity="0""#, rate(lines), rate(branches))
}

fn class(file: &File, name: &str) -> String {
    let mut branches = BTreeMap::<_, Tally>::new();
    for (line, count) in file.branches() {
        let tally = branches.entry(line).or_default();
        *tally = *tally + Tally::of([count].into_iter());
    }
    let line = |(number, hits)| {
        let branch = branches.get(&number).map_or(
            r#"branch="false""#.into(),
            |&Tally { covered, count }| {
                format!(
                    r#"branch="true" condition-coverage="{}% ({covered}/{count})""#,
                    100 * covered / count
                )
            },
        );
        format!("<line number=\"{number}\" hits=\"{hits}\" {branch}/>\n")
    };
    let lines = Tally::of(file.lines().map(|(_, count)| count));
    format!(
        "<class name=\"{name}\" filename=\"{name}\" {}><methods/><lines>\n{}</lines></class>\n",
        rates(lines, branches.values().copied().fold(Tally::default(), Add::add)),
        file.lines().map(line).collect::<String>(),
    )
}
