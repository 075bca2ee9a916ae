//! Text in aligned columns.

use std::io::{self, Write};

/// One very long name must not pad every other row.
const WIDEST_COLUMN: usize = 48;

/// An empty column is left out.
pub struct Columns {
    widths: Vec<usize>,
    is_numeric: Vec<bool>,
    line: String,
}

impl Columns {
    /// Numeric columns are aligned to the right.
    pub fn new(is_numeric: Vec<bool>) -> Self {
        Self { widths: vec![0; is_numeric.len()], is_numeric, line: String::new() }
    }

    pub fn make_room(&mut self, row: &[String]) {
        for (width, cell) in self.widths.iter_mut().zip(row) {
            *width = Some(cell.chars().count())
                .filter(|&it| it <= WIDEST_COLUMN)
                .unwrap_or(0)
                .max(*width);
        }
    }

    pub fn write(&mut self, out: &mut dyn Write, row: &[String]) -> io::Result<()> {
        self.line.clear();
        for ((cell, &width), &is_numeric) in row.iter().zip(&self.widths).zip(&self.is_numeric) {
            let padding = width.saturating_sub(cell.chars().count());
            let (before, after) = if is_numeric { (padding, 0) } else { (0, padding) };
            if width > 0 || !cell.is_empty() {
                self.line.extend(std::iter::repeat_n(' ', before));
                self.line += cell;
                self.line.extend(std::iter::repeat_n(' ', after + 2));
            }
        }
        writeln!(out, "{}", self.line.trim_end())
    }
}

/// The rows are gone through twice, so that none need be kept.
pub fn write<const N: usize>(
    out: &mut dyn Write,
    heading: [&str; N],
    numeric: &[&str],
    rows: impl IntoIterator<Item = [String; N]> + Clone,
) -> io::Result<()> {
    let all = || [heading.map(String::from)].into_iter().chain(rows.clone());
    let mut columns = Columns::new(heading.iter().map(|title| numeric.contains(title)).collect());
    all().for_each(|row| columns.make_room(&row));
    all().try_for_each(|row| columns.write(out, &row))
}
