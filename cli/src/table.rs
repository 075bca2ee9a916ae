//! Text in aligned columns.

use std::io::{self, Write};

/// One very long name must not pad every other row.
const WIDEST_COLUMN: usize = 48;

/// An empty column is left out. Those named in `numeric` are aligned to the right.
pub fn write<const N: usize>(
    out: &mut dyn Write,
    heading: [&str; N],
    numeric: &[&str],
    rows: Vec<[String; N]>,
) -> io::Result<()> {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .filter(|&width| width <= WIDEST_COLUMN)
            .max()
    };
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    for row in &rows {
        let pad = |column: usize| match (&row[column], widths[column]) {
            (cell, width) if numeric.contains(&heading[column]) => format!("{cell:>width$}"),
            (cell, width) => format!("{cell:width$}"),
        };
        let shown = (0..N).filter(|&column| widths[column] > 0 || column == N - 1);
        writeln!(out, "{}", shown.map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
