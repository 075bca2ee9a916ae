//! The report as web pages: an index of our own, and `llvm-cov`'s page of each file for each side.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::figures::{COLUMNS, Column, Report, Row};
use super::llvm::Llvm;
use super::markup::escaped;
use super::split::Sides;
use crate::files;
use crate::report::Result;

pub fn write(folder: &Path, llvm: &Llvm, sides: &Sides, report: &Report) -> Result {
    for (side, objects, total) in
        [("host", &sides.host, &report.total.host), ("device", &sides.device, &report.total.device)]
    {
        if total.lines.count > 0 {
            llvm.write_pages(objects, &folder.join(side), &report.hidden, &report.moved)?;
        }
    }
    files::write(folder, "index.html", index(report).as_bytes())
}

fn index(report: &Report) -> String {
    let columns = || COLUMNS.iter().filter(|column| report.shows(column));
    let heading: String = columns().map(|(name, _)| format!("<th>{name}</th>")).collect();
    let line = |name: &str, row: &Row| {
        let cells: String = columns().map(|column| cell(row, column)).collect();
        format!("<tr><th>{}</th>{cells}</tr>\n", escaped(name))
    };
    format!(
        "<!doctype html>
<html lang=\"en\"><meta charset=\"utf-8\"><title>Coverage</title>
<style>{}</style>
<h1>Coverage</h1>
<table><thead><tr><th>File</th>{heading}</tr></thead>
<tbody>{}</tbody>
<tfoot>{}</tfoot></table>
<p>{}</p></html>
",
        include_str!("index.css"),
        report.files.iter().map(|row| line(&row.file, row)).collect::<String>(),
        line("Total", &report.total),
        escaped(&report.remark_on_architectures().unwrap_or_default()),
    )
}

fn cell(row: &Row, (name, tally_of): &Column) -> String {
    let tally = tally_of(row);
    if tally.count == 0 {
        return "<td>–</td>".into();
    }
    let (percentage, covered, count) = (tally.percentage(), tally.covered, tally.count);
    let figures = format!("{percentage} <small>{covered}/{count}</small>");
    let side = if name.starts_with("Host") { "host" } else { "device" };
    let figures = match row.file.is_empty() {
        true => figures,
        false => {
            format!("<a href=\"{side}/coverage/{}.html\">{figures}</a>", page_of(&row.built_as))
        }
    };
    format!("<td style=\"--covered: {percentage}\">{figures}</td>")
}

fn page_of(file: &Path) -> String {
    const SPECIAL: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');
    let relative: PathBuf = file.components().filter(|part| *part != Component::RootDir).collect();
    percent_encode(relative.as_os_str().as_bytes(), SPECIAL).to_string()
}
