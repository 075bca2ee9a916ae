//! A trace's records as a sheet, or counted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow;

use devshadow_formats::annotation::{self, Label};
use devshadow_formats::dump::Number;
use devshadow_formats::element::{Element, Field, Scalar};
use devshadow_formats::manifest::Kind;
use devshadow_formats::trace::{Source, Writer};

use super::cell::{self, Cell, Column, Holds};
use super::rows::{Total, ValueRow, Values};
use super::survey::Survey;
use super::{sheet, sum};
use crate::arguments::Show;
use crate::report::Result;

/// Where one cell of a record comes from.
enum Part {
    Number(Field),
    Label(Field, Vec<String>),
    /// These two are only for a table.
    Address(Field),
    Bytes {
        offset: usize,
        count: usize,
    },
}

/// The columns of all streams together. Streams share one that has the same name and type.
#[derive(Default)]
struct Layout {
    columns: Vec<Column>,
    places: HashMap<(String, Holds), usize>,
    names: HashSet<String>,
}

impl Layout {
    fn add(&mut self, name: &str, holds: Holds) -> usize {
        // SQL takes no notice of case.
        let mut spellings =
            (1..).map(|it| if it == 1 { name.into() } else { format!("{name}_{it}") });
        let name =
            spellings.find(|it| self.names.insert(it.to_lowercase())).expect("it is endless");
        self.columns.push(Column { name, holds });
        self.columns.len() - 1
    }

    fn shared(&mut self, name: String, holds: Holds) -> usize {
        let key = (name, holds);
        let place = self.places.get(&key).copied().unwrap_or_else(|| self.add(&key.0, holds));
        *self.places.entry(key).or_insert(place)
    }

    fn parts(&mut self, source: &Source, is_table: bool) -> Vec<(usize, Part)> {
        let members = &source.stream.fields;
        let mut scalars =
            source.stream.element.fields().into_iter().zip(annotation::scalar_names(members));
        let mut parts = Vec::new();
        for member in members {
            let own = Vec::from_iter(scalars.by_ref().take(member.count));
            let (first, count) = (own[0].0, own.len());
            let is_byte = |(at, (field, _)): (usize, &(Field, _))| {
                *field == Field { offset: first.offset + at as u64, scalar: Scalar::U8 }
            };
            if is_table && count > 1 && own.iter().enumerate().all(is_byte) {
                let bytes = Part::Bytes { offset: first.offset as usize, count };
                parts.push((self.shared(member.name.to_string(), Holds::Text), bytes));
                continue;
            }
            for (field, name) in own {
                parts.push(match field.scalar {
                    Scalar::Ptr if is_table => {
                        (self.shared(name, Holds::Text), Part::Address(field))
                    }
                    Scalar::F32 | Scalar::F64 => {
                        (self.shared(name, Holds::Real), Part::Number(field))
                    }
                    scalar if scalar.is_signed() => {
                        (self.shared(name, Holds::Signed), Part::Number(field))
                    }
                    _ => (self.shared(name, Holds::Unsigned), Part::Number(field)),
                });
            }
            if !member.labels.is_empty() {
                let labels =
                    Part::Label(first, member.labels.iter().map(Label::to_string).collect());
                parts.push((self.shared(format!("{}_label", member.name), Holds::Text), labels));
            }
        }
        parts
    }
}

fn index_in(record: &[u8], field: Field) -> u64 {
    if let Number::Integer(index) = Number::of(field, record) { index } else { u64::MAX }
}

impl Part {
    /// For those whose text is not there already.
    fn spell(&self, record: &[u8]) -> String {
        match *self {
            Self::Address(field) => format!("{:#x}", index_in(record, field)),
            Self::Bytes { offset, count } => {
                let bytes = &record[offset..][..count];
                cell::quoted_text(bytes.iter().copied()).unwrap_or_else(|| format!("{bytes:?}"))
            }
            _ => String::new(),
        }
    }

    fn cell<'a>(&'a self, record: &[u8], spelled: &'a str) -> Cell<'a> {
        match self {
            Self::Number(field) => Cell::Number(Number::of(*field, record).into()),
            Self::Label(field, labels) => {
                Cell::text(labels.get(index_in(record, *field) as usize).map_or("", |it| it))
            }
            _ => Cell::Text(spelled),
        }
    }
}

pub fn show(arguments: &Show, surveys: &[Survey]) -> Result {
    let is_table = !arguments.csv && !arguments.json && arguments.parquet.is_none();
    let sources = || surveys.iter().flat_map(|survey| &survey.sources);
    let varies = |key: fn(Writer, &Source) -> String| {
        sources().map(|(writer, source)| key(*writer, source)).collect::<HashSet<_>>().len() > 1
    };
    let mut layout = Layout::default();
    let places = [
        ("process", Holds::Unsigned, varies(|writer, _| writer.to_string())),
        ("device", Holds::Unsigned, varies(|_, it| it.device.to_string())),
        ("unit", Holds::Text, varies(|_, it| it.unit.to_string())),
        ("stream", Holds::Text, true),
        ("launch", Holds::Unsigned, true),
        ("kernel", Holds::Text, true),
    ];
    let places = places
        .map(|(name, holds, is_news)| (is_news || !is_table).then(|| layout.add(name, holds)));
    let mut plans = HashMap::new();
    for (index, survey) in surveys.iter().enumerate() {
        for (writer, source) in &survey.sources {
            let names = (source.unit.to_string(), source.stream.name.readable());
            plans.insert((index, *writer, source.id), (names, layout.parts(source, is_table)));
        }
    }
    let (width, mut left) = (layout.columns.len(), arguments.top.unwrap_or(usize::MAX));
    sheet::write(arguments, layout.columns, surveys.iter().map(|it| it.input.size).sum(), |sheet| {
        surveys.iter().enumerate().try_for_each(|(index, survey)| {
            survey.each_batch(|writer, batch| {
                // Only a file that was replaced meanwhile has another.
                let Some(((unit, stream), parts)) = plans.get(&(index, writer, batch.source.id))
                else {
                    return Ok(ControlFlow::Break(()));
                };
                let common = [
                    Cell::count(survey.pids.get(&writer).map(|&pid| pid.into())),
                    Cell::count(batch.source.device.try_into().ok()),
                    Cell::text(unit),
                    Cell::text(stream),
                    if is_table && batch.launch.is_none() {
                        Cell::Text("unknown")
                    } else {
                        Cell::count(batch.launch)
                    },
                    Cell::text(survey.kernel(writer, batch.launch)),
                ];
                let mut start = vec![Cell::Empty; width];
                places
                    .iter()
                    .zip(common)
                    .filter_map(|(at, cell)| Some(((*at)?, cell)))
                    .for_each(|(at, cell)| start[at] = cell);
                for record in
                    batch.records.chunks_exact(batch.source.stream.record_size()).take(left)
                {
                    let spelled = Vec::from_iter(
                        parts.iter().filter(|_| is_table).map(|(_, it)| it.spell(record)),
                    );
                    let mut cells = start.clone();
                    for (number, (at, part)) in parts.iter().enumerate() {
                        cells[*at] = part.cell(record, spelled.get(number).map_or("", |it| it));
                    }
                    sheet.row(&cells)?;
                    left -= 1;
                }
                sheet.progress.inc(batch.records.len() as u64);
                Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })
        })
    })
}

/// For each stream, how many records have each label of its first field that has labels.
pub fn count(surveys: &[Survey]) -> Result<Vec<ValueRow<'static>>> {
    let mut rows = Vec::new();
    for survey in surveys {
        let mut counts = HashMap::<_, BTreeMap<u64, i128>>::new();
        survey.each_batch(|writer, batch| {
            let counts = counts.entry((writer, batch.source.id)).or_default();
            let records = batch.records.chunks_exact(batch.source.stream.record_size());
            match labelled(batch.source) {
                Some((field, _)) => {
                    records.for_each(|it| *counts.entry(index_in(it, field)).or_default() += 1)
                }
                None => *counts.entry(0).or_default() += records.len() as i128,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        for (writer, source) in &survey.sources {
            rows.push(counted(source, counts.remove(&(*writer, source.id)).unwrap_or_default()));
        }
    }
    Ok(rows)
}

fn labelled(source: &Source) -> Option<(Field, &[Label])> {
    let members = &source.stream.fields;
    let at = members.iter().position(|member| !member.labels.is_empty())?;
    let first: usize = members[..at].iter().map(|member| member.count).sum();
    Some((source.stream.element.fields()[first], &members[at].labels))
}

fn counted(source: &Source, mut counts: BTreeMap<u64, i128>) -> ValueRow<'static> {
    let known = labelled(source).map(|(_, labels)| labels);
    (0..known.map_or(1, <[_]>::len)).for_each(|index| _ = counts.entry(index as u64).or_default());
    let label = |&index: &u64| match known.map(|labels| labels.get(index as usize)) {
        None => Label::Text("(all)".into()),
        Some(Some(label)) if !label.is_empty() => label.clone(),
        Some(_) => sum::in_unit(&source.unit, index),
    };
    ValueRow {
        name: source.stream.name.readable(),
        kind: Kind::Device,
        element: Element::Scalar(Scalar::U64),
        size: 8 * counts.len() as u64,
        origin: None,
        launch: None,
        kernel: None,
        copies: 1,
        labels: counts.keys().map(label).collect(),
        values: Values::listing(counts.into_values().map(Total::Integer).collect()),
        indices: None,
        fields: Vec::new(),
        missing: None,
    }
}
