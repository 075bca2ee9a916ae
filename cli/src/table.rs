//! Text in aligned columns.

use std::io::{self, Write};

/// One very long name must not pad every other row.
const WIDEST_COLUMN: usize = 48;

/// An empty column is left out. Those named in `numeric` are aligned to the right.
///
/// The rows are gone through twice, so that none need be kept.
pub fn write<const N: usize>(
    out: &mut dyn Write,
    heading: [&str; N],
    numeric: &[&str],
    rows: impl IntoIterator<Item = [String; N]> + Clone,
) -> io::Result<()> {
    let all = || [heading.map(String::from)].into_iter().chain(rows.clone());
    let mut widths = [0; N];
    for row in all() {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = Some(cell.chars().count())
                .filter(|&it| it <= WIDEST_COLUMN)
                .unwrap_or(0)
                .max(*width);
        }
    }
    let shown: Vec<_> = (0..N).filter(|&column| widths[column] > 0 || column == N - 1).collect();
    let mut line = String::new();
    for row in all() {
        line.clear();
        for &column in &shown {
            let padding = std::iter::repeat_n(
                ' ',
                widths[column].saturating_sub(row[column].chars().count()),
            );
            if numeric.contains(&heading[column]) {
                line.extend(padding);
                line += &row[column];
            } else {
                line += &row[column];
                line.extend(padding);
            }
            line += "  ";
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
