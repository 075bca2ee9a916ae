//! Rows as a table, as CSV and as JSON.

use std::io::{self, Write};

use devshadow_formats::element::Element;
use serde::Serialize;

use super::rows::{Origin, Row, Total};
use crate::table;

const BAR_WIDTH: f64 = 40.0;

#[derive(Serialize)]
pub struct Json<'a> {
    pub version: u32,
    pub variables: &'a [Row],
}

/// The dump, the unit, the device and the point.
fn place(row: &Row) -> [String; 4] {
    let Some(Origin { dump, unit, device, point }) = &row.origin else {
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
fn subscripts(row: &Row) -> impl Iterator<Item = String> {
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
    let mut lines = Vec::new();
    for row in rows {
        let counts = matches!(row.element, Element::Scalar(_))
            && matches!(row.values[..], [Total::Integer(_), _, ..]);
        let largest = row.values.iter().map(|value| value.as_float()).fold(1.0, f64::max);
        let bar =
            |value: Total| "█".repeat((value.as_float() / largest * BAR_WIDTH).ceil() as usize);
        let values = subscripts(row).zip(&row.values).map(|(subscript, &value)| {
            [
                row.name.clone() + &subscript,
                value.to_string(),
                if with_bars && counts { bar(value) } else { String::new() },
            ]
        });
        let missing = row.missing.iter().map(|why| {
            [
                row.name.clone(),
                if row.copies == 0 { "missing" } else { "incomplete" }.into(),
                why.clone(),
            ]
        });
        // The place is given once, on the variable's first line.
        let mut place = Some((
            place(row),
            row.element.to_string(),
            row.origin.is_none().then(|| row.copies.to_string()),
        ));
        for [name, value, remark] in values.chain(missing) {
            let ([dump, unit, device, point], element, copies) = place.take().unwrap_or_default();
            lines.push([
                if names_dumps { dump } else { String::new() },
                unit,
                device,
                point,
                copies.unwrap_or_default(),
                element,
                name,
                value,
                remark,
            ]);
        }
    }
    let mut heading =
        ["DUMP", "UNIT", "DEVICE", "READ AT", "COPIES", "TYPE", "VARIABLE", "VALUE", ""];
    for (column, title) in heading.iter_mut().enumerate().take(5) {
        if lines.iter().all(|line| line[column].is_empty()) {
            *title = "";
        }
    }
    table::write(out, heading, &["VALUE", "COPIES"], lines)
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
        for end in values.chain(row.values.is_empty().then(Default::default)) {
            writer.write_record(start.iter().chain(&end)).map_err(as_io)?;
        }
    }
    writer.flush()
}
