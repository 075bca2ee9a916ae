//! The report as a table for a terminal.

use std::io::{self, Write};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use crate::cov::model::{Coverage, Figures, Report, Tally, missed_ranges};

pub fn write(
    out: &mut dyn Write,
    report: &Report,
    here: &Path,
    shows_missing: bool,
) -> io::Result<()> {
    let columns = report.total.columns();
    let row = |name: String, figures: &Figures| {
        Vec::from_iter(
            [name].into_iter().chain(columns.iter().map(|(_, tally)| cell(tally(figures)))),
        )
    };
    let heading = ["File"].into_iter().chain(columns.iter().map(|it| it.0)).map(String::from);
    let mut rows = vec![(heading.collect(), "Missing".to_owned())];
    rows.extend(report.files.iter().map(|file| {
        let sides =
            [("device", &file.device), ("host", &file.host)].into_iter().filter(|_| shows_missing);
        (row(file.label(here), &file.figures), Vec::from_iter(sides.filter_map(missing)).join("; "))
    }));
    rows.push((row("Total".into(), &report.total), String::new()));

    let widest = |column: usize| rows.iter().map(|(cells, _)| cells[column].width()).max();
    let widths = Vec::from_iter((0..=columns.len()).filter_map(widest));
    for (cells, missing) in &rows {
        write!(out, "{}{}", cells[0], " ".repeat(widths[0] - cells[0].width()))?;
        cells
            .iter()
            .zip(&widths)
            .skip(1)
            .try_for_each(|(cell, width)| write!(out, "  {cell:>width$}"))?;
        match shows_missing && !missing.is_empty() {
            true => writeln!(out, "  {missing}")?,
            false => writeln!(out)?,
        }
    }
    writeln!(out, "\n{}", super::headline(report))?;
    super::remarks(report, str::to_owned).iter().try_for_each(|remark| writeln!(out, "{remark}"))
}

fn cell(tally: Tally) -> String {
    match tally.count {
        0 => "-".into(),
        count => format!("{}/{count} {:>6}", tally.covered, tally.percentage()),
    }
}

fn missing((side, coverage): (&str, &Coverage)) -> Option<String> {
    let ranges = missed_ranges(coverage.hits());
    (!ranges.is_empty()).then(|| format!("{side} {}", ranges.join(", ")))
}
