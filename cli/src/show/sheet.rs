//! Rows of cells, written as they come: as CSV, Parquet, JSON or a table.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use devshadow_common::output::Staged;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::cell::{Cell, Column, Format, Holds};
use super::parquet::Parquet;
use crate::arguments::Show;
use crate::files;
use crate::report::{Failure, Result};
use crate::table::Columns;

pub struct Sheet {
    format: Box<dyn Format>,
    path: PathBuf,
    /// Shown for a file, on a terminal.
    pub progress: ProgressBar,
}

impl Sheet {
    pub fn row(&mut self, cells: &[Cell]) -> Result {
        self.format.row(cells).map_err(|error| Failure::cannot_write(&self.path, error))
    }
}

/// `total` is how far `fill` will move the progress bar. A file is put in place only if all goes well.
pub fn write(
    arguments: &Show,
    columns: Vec<Column>,
    total: u64,
    fill: impl FnOnce(&mut Sheet) -> Result,
) -> Result {
    let path = arguments.parquet.as_deref().unwrap_or(Path::new("<stdout>"));
    let failure = |error| Failure::cannot_write(path, error);
    let (out, mut staged, mut progress) =
        (io::BufWriter::new(io::stdout()), None, ProgressBar::hidden());
    let format: io::Result<Box<dyn Format>> = if arguments.parquet.is_some() {
        let target = if files::is_standard_stream(path) { Path::new("/dev/stdout") } else { path };
        let (draft, file) = Staged::open(target).map_err(failure)?;
        let style =
            ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left").expect("it is valid");
        progress = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        staged = Some(draft);
        Parquet::new(file, &columns).map(|it| Box::new(it) as _)
    } else if arguments.csv {
        Csv::start(out, &columns).map(|it| Box::new(it) as _)
    } else if arguments.json {
        Json::start(out, columns).map(|it| Box::new(it) as _)
    } else {
        Ok(Box::new(Table::start(out, &columns)))
    };
    let mut sheet = Sheet { format: format.map_err(failure)?, path: path.into(), progress };
    let filled = fill(&mut sheet);
    // What was read before a fault is still printed.
    let finished = sheet.format.finish().map_err(failure);
    filled.and(finished)?;
    staged.map_or(Ok(()), Staged::commit).map_err(failure)
}

type Out = io::BufWriter<io::Stdout>;

struct Csv(csv::Writer<Out>, Vec<u8>);

impl Csv {
    fn start(out: Out, columns: &[Column]) -> io::Result<Self> {
        let mut csv = Self(csv::Writer::from_writer(out), Vec::new());
        csv.row(&Vec::from_iter(columns.iter().map(|it| Cell::Text(&it.name)))).map(|()| csv)
    }
}

impl Format for Csv {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        let as_io = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        };
        let Self(writer, spelled) = self;
        for cell in cells {
            spelled.clear();
            match cell {
                Cell::Empty => {}
                // A spreadsheet would run a cell that starts like a formula.
                Cell::Text(text) if text.starts_with(['=', '+', '-', '@']) => {
                    write!(spelled, "'{text}")?
                }
                Cell::Text(text) => spelled.extend(text.as_bytes()),
                Cell::Number(number) => write!(spelled, "{number}")?,
            }
            writer.write_field(&spelled).map_err(as_io)?;
        }
        writer.write_record(None::<&[u8]>).map_err(as_io)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush()
    }
}

struct Json {
    out: Out,
    columns: Vec<Column>,
    separator: &'static str,
}

impl Json {
    fn start(mut out: Out, columns: Vec<Column>) -> io::Result<Self> {
        write!(out, r#"{{"version":1,"records":["#).map(|()| Self { out, columns, separator: "\n" })
    }
}

impl Format for Json {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        let named = self.columns.iter().map(|it| &it.name).zip(cells);
        let named = named.filter(|(_, cell)| !matches!(cell, Cell::Empty));
        Ok(serde::Serializer::collect_map(&mut serde_json::Serializer::new(&mut self.out), named)?)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        writeln!(self.out, "\n]}}").and_then(|()| self.out.flush())
    }
}

/// Its columns are as wide as its first rows need, and grow when a later one needs more.
struct Table {
    out: Out,
    columns: Columns,
    held: Option<Vec<Vec<String>>>,
}

impl Table {
    fn start(out: Out, columns: &[Column]) -> Self {
        let heading = Vec::from_iter(columns.iter().map(|it| it.name.to_uppercase()));
        let mut columns = Columns::new(columns.iter().map(|it| it.holds != Holds::Text).collect());
        columns.make_room(&heading);
        Self { out, columns, held: Some(vec![heading]) }
    }

    fn let_go(&mut self) -> io::Result<()> {
        self.held
            .take()
            .into_iter()
            .flatten()
            .try_for_each(|row| self.columns.write(&mut self.out, &row))
    }
}

impl Format for Table {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        const MOST_HELD: usize = 1000;
        let row = Vec::from_iter(cells.iter().map(|cell| cell.spelled()));
        self.columns.make_room(&row);
        match &mut self.held {
            Some(held) if held.len() < MOST_HELD => held.push(row),
            _ => self.let_go().and_then(|()| self.columns.write(&mut self.out, &row))?,
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.let_go().and_then(|()| self.out.flush())
    }
}
