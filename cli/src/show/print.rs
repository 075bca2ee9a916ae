//! Rows as a table, as a sheet and as JSON.

use std::collections::HashSet;
use std::io::{self, Write};

use devshadow_formats::element::{Element, Scalar};
use serde::Serialize;

use super::cell::{self, Cell, Column, Holds};
use super::rows::{Origin, Total, ValueRow};
use super::sheet;
use crate::arguments::Show;
use crate::report::Result;
use crate::table;

const BAR_WIDTH: f64 = 40.0;

#[derive(Serialize)]
pub struct Json<'a> {
    pub version: u32,
    pub variables: &'a [ValueRow<'a>],
}

/// The dump, the unit, the device and the point.
fn place(row: &ValueRow) -> [String; 4] {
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

/// `[3]` in an array, `.size` or `.1` for a struct's field, and nothing for a scalar.
fn subscripts(row: &ValueRow) -> impl Iterator<Item = String> + Clone {
    let (width, is_struct) = (row.width(), matches!(row.element, Element::Struct { .. }));
    // A sum by label has an order of its own.
    let is_array = row.size > row.element.size() && (row.origin.is_some() || row.labels.is_empty());
    (0..row.values.len()).map(move |at| {
        let element = if is_array { format!("[{}]", row.index(at / width)) } else { String::new() };
        match row.fields.get(at % width) {
            Some(field) => format!("{element}.{field}"),
            None if is_struct => format!("{element}.{}", at % width),
            None => element,
        }
    })
}

fn label(row: &ValueRow, element: usize) -> String {
    row.labels.get(element).map(ToString::to_string).unwrap_or_default()
}

pub fn table(
    out: &mut dyn Write,
    rows: &[ValueRow],
    names_dumps: bool,
    with_bars: bool,
) -> io::Result<()> {
    let pid = |row: &ValueRow| row.origin.as_ref()?.pid;
    let pids: HashSet<_> =
        rows.iter().filter_map(|row| Some((&row.origin.as_ref()?.dump, pid(row)?))).collect();
    let names_processes =
        pids.len() > HashSet::<_>::from_iter(pids.iter().map(|(dump, _)| dump)).len();
    let first_cells = |row: &ValueRow| {
        let [dump, unit, device, point] = place(row);
        let pid = pid(row).filter(|_| names_processes).map(|pid| pid.to_string());
        let copies = row.origin.is_none().then(|| row.copies.to_string());
        let point = row.launch.map_or(point, |number| format!("launch {number}"));
        let dump = if names_dumps { dump } else { String::new() };
        [
            dump,
            pid.unwrap_or_default(),
            unit,
            device,
            point,
            row.kernel.clone().unwrap_or_default(),
            copies.unwrap_or_default(),
            row.element.to_string(),
        ]
    };
    let label_title = if rows.iter().all(|row| row.labels.is_empty()) { "" } else { "LABEL" };
    let mut heading = [
        "DUMP",
        "PROCESS",
        "UNIT",
        "DEVICE",
        "READ AT",
        "KERNEL",
        "COPIES",
        "TYPE",
        "VARIABLE",
        label_title,
        "VALUE",
        "",
    ];
    for (column, title) in heading.iter_mut().enumerate().take(7) {
        if rows.iter().all(|row| first_cells(row)[column].is_empty()) {
            *title = "";
        }
    }
    let lines = rows.iter().flat_map(|row| {
        // These are given once, on the variable's first line.
        let mut first = Some(first_cells(row));
        last_cells(row, with_bars).map(move |[name, label, value, remark]| {
            let [dump, pid, unit, device, point, kernel, copies, element] =
                first.take().unwrap_or_default();
            [dump, pid, unit, device, point, kernel, copies, element, name, label, value, remark]
        })
    });
    table::write(out, heading, &["VALUE", "COPIES"], lines)
}

/// For each line, the name, the label, the value and a bar or a remark.
fn last_cells(row: &ValueRow, with_bars: bool) -> impl Iterator<Item = [String; 4]> + Clone {
    let has_bars = with_bars
        && matches!(row.element, Element::Scalar(_))
        && row.values.len() > 1
        && matches!(row.values.iter().next(), Some(Total::Integer(_)));
    let largest = has_bars.then(|| row.values.iter().map(Total::as_float).fold(1.0, f64::max));
    let (text, width) = (as_text(row), row.width());
    let numbers =
        subscripts(row).zip(row.values.iter()).take(if text.is_some() { 0 } else { usize::MAX });
    let numbers = numbers.enumerate().map(move |(at, (subscript, value))| {
        let bar = largest.map_or(0.0, |largest| value.as_float() / largest * BAR_WIDTH);
        [
            row.name.clone() + &subscript,
            label(row, at / width),
            value.to_string(),
            "█".repeat(bar.ceil() as usize),
        ]
    });
    let state = if row.copies == 0 { "missing" } else { "incomplete" };
    let line = move |value: &str, remark: &String| {
        [row.name.clone(), String::new(), value.into(), remark.clone()]
    };
    let text = text.map(|text| line(&text, &String::new()));
    numbers.chain(text).chain(row.missing.iter().map(move |why| line(state, why)))
}

fn as_text(row: &ValueRow) -> Option<String> {
    let is_bytes = row.element == Element::BYTE && row.labels.is_empty() && row.indices.is_none();
    let bytes = row.values.iter().map(|value| u8::try_from(value.as_float() as i64).unwrap_or(1));
    (is_bytes && row.copies == 1).then(|| cell::quoted_text(bytes))?
}

/// A row for each value. Columns that no row needs are left out, but for those that CSV has always had.
pub fn sheet(arguments: &Show, rows: &[ValueRow]) -> Result {
    let is_real = |scalar| matches!(scalar, Scalar::F32 | Scalar::F64);
    let any = |has: &dyn Fn(&ValueRow) -> bool| rows.iter().any(has);
    // A column of Parquet has one type.
    let parts_reals =
        !arguments.csv && any(&|row| row.element.fields().iter().any(|it| is_real(it.scalar)));
    let has_signs = arguments.changes
        || any(&|row| row.element.fields().iter().any(|it| it.scalar.is_signed()));
    let text = |name| (name, Holds::Text, true);
    let all = [
        text("dump"),
        text("unit"),
        text("device"),
        text("point"),
        text("name"),
        text("type"),
        text("missing"),
        ("index", Holds::Unsigned, true),
        ("value", if has_signs { Holds::Signed } else { Holds::Unsigned }, true),
        ("real", Holds::Real, parts_reals),
        ("field", Holds::Text, any(&|row| !row.fields.is_empty())),
        ("label", Holds::Text, any(&|row| !row.labels.is_empty())),
        ("launch", Holds::Unsigned, any(&|row| row.launch.is_some())),
        ("kernel", Holds::Text, any(&|row| row.kernel.is_some())),
    ];
    let columns =
        all.iter().filter(|it| it.2).map(|&(name, holds, _)| Column { name: name.into(), holds });
    let total = rows.iter().map(|row| row.values.len() as u64).sum();
    sheet::write(arguments, columns.collect(), total, |sheet| {
        for row in rows {
            let (place, element, width) = (place(row), row.element.to_string(), row.width());
            let texts = place.iter().chain([&row.name, &element]).map(|it| Cell::text(it));
            let start = Vec::from_iter(
                texts.chain([Cell::text(row.missing.as_deref().unwrap_or_default())]),
            );
            let values = row.values.iter().enumerate().map(Some);
            for value in values.chain((row.values.len() == 0).then_some(None)) {
                let label = value.map(|(at, _)| label(row, at / width)).unwrap_or_default();
                let field = value.and_then(|(at, _)| row.fields.get(at % width));
                let [value_cell, real] = match value {
                    Some((_, real @ Total::Float(_))) if parts_reals => {
                        [Cell::Empty, Cell::Number(real)]
                    }
                    _ => [value.map_or(Cell::Empty, |(_, value)| Cell::Number(value)), Cell::Empty],
                };
                let end = [
                    Cell::count(
                        value.map(|(at, _)| (row.index(at / width) * width + at % width) as u64),
                    ),
                    value_cell,
                    real,
                    Cell::text(field.map_or("", |it| it)),
                    Cell::text(&label),
                    Cell::count(row.launch),
                    Cell::text(row.kernel.as_deref().unwrap_or_default()),
                ];
                let cells = start.iter().chain(&end).zip(&all).filter(|(_, column)| column.2);
                sheet.row(&Vec::from_iter(cells.map(|(cell, _)| *cell)))?;
            }
            sheet.progress.inc(row.values.len() as u64);
        }
        Ok(())
    })
}
