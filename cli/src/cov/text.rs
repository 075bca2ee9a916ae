//! The report as a table for a terminal.

use std::array;
use std::io::{self, Write};

use super::figures::{COLUMNS, Column, Report, Row};
use crate::table;

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    const WIDTH: usize = COLUMNS.len() + 1;
    let column = |index: usize| COLUMNS.get(index.wrapping_sub(1)).filter(|it| report.shows(it));
    let heading: [&str; WIDTH] = array::from_fn(|index| match column(index) {
        _ if index == 0 => "File",
        column => column.map_or("", |(name, _)| name),
    });
    let cells = |(name, row): (&str, &Row)| {
        array::from_fn(|index| match column(index) {
            _ if index == 0 => name.into(),
            column => column.map_or(String::new(), |column| cell(row, column)),
        })
    };
    let rows = report.files.iter().map(|row| (&*row.file, row)).chain([("Total", &report.total)]);
    table::write(out, heading, &heading[1..], rows.map(cells))?;
    report.remark_on_architectures().map_or(Ok(()), |remark| writeln!(out, "\n{remark}"))
}

fn cell(row: &Row, (_, tally_of): &Column) -> String {
    match tally_of(row) {
        tally if tally.count == 0 => "-".into(),
        tally => format!("{}/{} {:>6}", tally.covered, tally.count, tally.percentage()),
    }
}
