//! Rows as a table, as CSV and as JSON.

use std::collections::HashSet;
use std::io::{self, Write};

use devshadow_formats::element::Element;
use serde::Serialize;

use super::rows::{Origin, Row, Total};
use crate::table;

const BAR_WIDTH: f64 = 40.0;

#[derive(Serialize)]
pub struct Json<'a> {
    pub version: u32,
    pub variables: &'a [Row<'a>],
}

/// The dump, the unit, the device and the point.
fn place(row: &Row) -> [String; 4] {
    let Some(Origin { dump, unit, device, point, .. }) = &row.origin else {
        return Default::default();
    };
    [
        dump.clone(),
        unit.to_string(),
        device.map_or("all".into(), |device| device.to_string()),
        point.to_string(),
    ]
}

/// `[3]` in an array, `.1` for a struct's field, and nothing for a scalar.
fn subscripts(row: &Row) -> impl Iterator<Item = String> + Clone {
    let fields = row.element.fields().len().max(1);
    let (is_array, is_struct) =
        (row.values.len() > fields, matches!(row.element, Element::Struct { .. }));
    (0..row.values.len()).map(move |index| {
        let element = if is_array { format!("[{}]", index / fields) } else { String::new() };
        if is_struct { format!("{element}.{}", index % fields) } else { element }
    })
}

pub fn table(
    out: &mut dyn Write,
    rows: &[Row],
    names_dumps: bool,
    with_bars: bool,
) -> io::Result<()> {
    let pid = |row: &Row| row.origin.as_ref()?.pid;
    let pids: HashSet<_> =
        rows.iter().filter_map(|row| Some((&row.origin.as_ref()?.dump, pid(row)?))).collect();
    let names_processes =
        pids.len() > HashSet::<_>::from_iter(pids.iter().map(|(dump, _)| dump)).len();
    let first_cells = |row: &Row| {
        let [dump, unit, device, point] = place(row);
        let pid = pid(row).filter(|_| names_processes).map(|pid| pid.to_string());
        let copies = row.origin.is_none().then(|| row.copies.to_string());
        let dump = if names_dumps { dump } else { String::new() };
        [
            dump,
            pid.unwrap_or_default(),
            unit,
            device,
            point,
            copies.unwrap_or_default(),
            row.element.to_string(),
        ]
    };
    let mut heading =
        ["DUMP", "PROCESS", "UNIT", "DEVICE", "READ AT", "COPIES", "TYPE", "VARIABLE", "VALUE", ""];
    for (column, title) in heading.iter_mut().enumerate().take(6) {
        if rows.iter().all(|row| first_cells(row)[column].is_empty()) {
            *title = "";
        }
    }
    let lines = rows.iter().flat_map(|row| {
        // These are given once, on the variable's first line.
        let mut first = Some(first_cells(row));
        last_cells(row, with_bars).map(move |[name, value, remark]| {
            let [dump, pid, unit, device, point, copies, element] =
                first.take().unwrap_or_default();
            [dump, pid, unit, device, point, copies, element, name, value, remark]
        })
    });
    table::write(out, heading, &["VALUE", "COPIES"], lines)
}

/// For each line, the name, the value and a bar or a remark.
fn last_cells(row: &Row, with_bars: bool) -> impl Iterator<Item = [String; 3]> + Clone {
    let has_bars = with_bars
        && matches!(row.element, Element::Scalar(_))
        && row.values.len() > 1
        && matches!(row.values.iter().next(), Some(Total::Integer(_)));
    let largest = has_bars.then(|| row.values.iter().map(Total::as_float).fold(1.0, f64::max));
    let values = subscripts(row).zip(row.values.iter()).map(move |(subscript, value)| {
        let bar = largest.map_or(0.0, |largest| value.as_float() / largest * BAR_WIDTH);
        [row.name.clone() + &subscript, value.to_string(), "█".repeat(bar.ceil() as usize)]
    });
    let state = if row.copies == 0 { "missing" } else { "incomplete" };
    values.chain(row.missing.iter().map(move |why| [row.name.clone(), state.into(), why.clone()]))
}

pub fn csv(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    // A spreadsheet would run a cell that starts like a formula.
    let as_text = |text: &str| {
        if text.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into() }
    };
    let mut writer = csv::Writer::from_writer(out);
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    writer
        .write_record([
            "dump", "unit", "device", "point", "name", "type", "missing", "index", "value",
        ])
        .map_err(as_io)?;
    for row in rows {
        let described =
            [row.name.clone(), row.element.to_string(), row.missing.clone().unwrap_or_default()];
        let start: Vec<_> = place(row).iter().chain(&described).map(|text| as_text(text)).collect();
        let values = row
            .values
            .iter()
            .enumerate()
            .map(|(index, value)| [index.to_string(), value.to_string()]);
        for end in values.chain((row.values.len() == 0).then(Default::default)) {
            writer.write_record(start.iter().chain(&end)).map_err(as_io)?;
        }
    }
    writer.flush()
}
