//! The report as web pages: an index, and one page for each file. They need no server.

mod index;
mod page;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_formats::hash;
use rayon::prelude::*;

use super::escaped;
use crate::cov::model::{Column, Figures, File, Report};
use crate::files;
use crate::report::Result;

/// The index comes last, so that it links to no page that is not there.
pub fn write(folder: &Path, report: &Report) -> Result {
    files::write(folder, "report.css", include_bytes!("report.css"))?;
    files::write(folder, "report.js", include_bytes!("report.js"))?;
    report.files.par_iter().try_for_each(|file| {
        files::write(folder, &page_name(file, report), page::write(file, report).as_bytes())
    })?;
    files::write(folder, "index.html", index::write(report).as_bytes())
}

/// It needs no quoting in a link, and stays the same from one report to the next.
fn page_name(file: &File, report: &Report) -> String {
    let name = file.path.file_name().unwrap_or_default().as_bytes().iter().take(100);
    let plain =
        name.map(|&it| if it.is_ascii_alphanumeric() || it == b'.' { it as char } else { '_' });
    let path = file.path.strip_prefix(&report.root).unwrap_or(&file.path);
    format!("files/{}.{:016x}.html", String::from_iter(plain), hash(path.as_os_str().as_bytes()))
}

/// `up` leads from the page to the report's folder.
fn document(title: &str, up: &str, body: &str) -> String {
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<link rel="stylesheet" href="{up}report.css">
<script defer src="{up}report.js"></script>
{body}</html>
"#,
        escaped(title)
    )
}

fn cells(figures: &Figures, columns: &[Column]) -> String {
    let cell = |(_, tally): &Column| match tally(figures) {
        tally if tally.count == 0 => "<td>–</td>".into(),
        tally => format!(
            r#"<td class="tally" style="--covered:{0}" data-share="{1}">{0} <small>{2}/{3}</small></td>"#,
            tally.percentage(),
            tally.covered as f64 / tally.count as f64,
            tally.covered,
            tally.count,
        ),
    };
    columns.iter().map(cell).collect()
}
