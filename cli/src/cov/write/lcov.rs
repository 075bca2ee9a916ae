//! The report as an lcov tracefile.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use crate::cov::model::{File, Report};
use crate::files;
use crate::report::{Failure, Result};

pub fn write(report: &Report) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for file in &report.files {
        if files::holds_any(&file.path, b"\r\n") {
            let message = "lcov's format cannot name a file with a line break in its path";
            return Err(Failure::in_file(&file.path, message, "rename it, or use `--cobertura`"));
        }
        record(&mut out, file).expect("a vector takes every write");
    }
    Ok(out)
}

fn record(out: &mut Vec<u8>, file: &File) -> io::Result<()> {
    let (coverage, tallies) = (&file.combined, file.figures.combined);
    out.extend([b"SF:", file.path.as_os_str().as_bytes(), b"\n"].concat());

    let mut taken = HashSet::new();
    let names = Vec::from_iter(coverage.functions.iter().map(|function| {
        // A comma would end the name, and overloads that were never compiled share theirs.
        let name = function.name.to_string().replace(',', "_");
        let other = format!("{name}@{}.{}", function.lines.start(), taken.len());
        [name, other]
            .into_iter()
            .find(|it| !it.is_empty() && taken.insert(it.clone()))
            .unwrap_or_default()
    }));
    for (function, name) in coverage.functions.iter().zip(&names) {
        let first = coverage.lines.range(function.lines.clone()).next().map(|it| it.0);
        writeln!(out, "FN:{},{name}", first.unwrap_or(function.lines.start()))?;
    }
    for (function, name) in coverage.functions.iter().zip(&names) {
        writeln!(out, "FNDA:{},{name}", function.hits.count)?;
    }
    writeln!(out, "FNF:{}\nFNH:{}", tallies.functions.count, tallies.functions.covered)?;

    for (number, hits) in coverage.hits() {
        writeln!(out, "DA:{number},{}", hits.count)?;
    }
    for (number, line) in &coverage.lines {
        let mut ways = 0..;
        for (block, branch) in line.branches.iter().enumerate() {
            let is_reached = branch.counts.iter().any(|&count| count > 0);
            for (count, way) in branch.counts.iter().zip(&mut ways) {
                match is_reached {
                    true => writeln!(out, "BRDA:{number},{block},{way},{count}")?,
                    false => writeln!(out, "BRDA:{number},{block},{way},-")?,
                }
            }
        }
    }
    writeln!(out, "BRF:{}\nBRH:{}", tallies.branches.count, tallies.branches.covered)?;
    writeln!(out, "LF:{}\nLH:{}\nend_of_record", tallies.lines.count, tallies.lines.covered)
}
