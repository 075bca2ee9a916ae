//! Readings whose values stay as they come, bytes or text, and become numbers one at a time.

use std::io::{self, Write};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::lines::{self, Header};
use super::number::each_number;
use super::{Number, VERSION};
use crate::annotation::{self, Label, Member};
use crate::element::Element;
use crate::manifest::Kind;
use crate::process::Process;
use crate::trace::Launch;
use crate::{Error, Name, Result, json, limits};

const WHAT: &str = "dump";

/// Some of one unit's variables in one context, between two resets.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reading<V> {
    /// A later reading with the same id replaces this one, whose counts it includes.
    pub id: String,
    /// Nothing in version 1.
    pub pid: Option<u32>,
    pub point: Moment,
    pub unit: Name,
    pub cuid: String,
    /// Nothing for managed and pinned variables, which all devices share.
    pub device: Option<i32>,
    /// What it was taken after, at [`Moment::Launch`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launch>,
    pub variables: Vec<Variable<V>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Moment {
    Exit = 0,
    Reset = 1,
    Unload = 2,
    Flush = 3,
    /// No last read: the values are also in a later reading.
    Launch = 4,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Variable<V> {
    pub name: Name,
    pub symbol: String,
    pub kind: Kind,
    #[serde(rename = "type")]
    pub element: Element,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<V>,
    /// Why there are no values, or why those given may not be the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
    /// After a launch, these two are given only the first time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Member>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
}

/// Values to write.
pub struct Bytes<'a>(pub &'a Element, pub Vec<u8>);

/// Values that were read: a JSON array.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] &'a RawValue);

#[derive(Deserialize)]
pub struct Stored<'a> {
    pub version: u32,
    /// The one that began the file.
    pub process: Process,
    #[serde(borrow)]
    pub readings: Vec<Reading<Text<'a>>>,
    /// Its writer was stopped in the middle of a reading. Those before it are here.
    #[serde(skip)]
    pub is_cut: bool,
}

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(each_number(self.0, &self.1))
    }
}

impl Reading<Bytes<'_>> {
    /// As one line, less its end.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }
}

impl<'a> Text<'a> {
    fn parsed(self) -> Option<impl Iterator<Item = Option<Number>> + Clone + use<'a>> {
        let items = self.0.get().strip_prefix('[')?.strip_suffix(']')?.trim();
        Some(items.split_terminator(',').map(|item| {
            item.parse().map(Number::Integer).ok().or_else(|| serde_json::from_str(item).ok())
        }))
    }

    /// Each field of each element, in order. [`read`] has checked them.
    pub fn numbers(self) -> impl Iterator<Item = Number> + Clone + use<'a> {
        self.parsed().into_iter().flatten().flatten()
    }
}

impl<V> Variable<V> {
    /// How many numbers its type and size call for.
    pub fn count(&self) -> u64 {
        let elements = self.size.checked_div(self.element.size()).unwrap_or(0);
        elements.saturating_mul(self.element.fields().len() as u64)
    }
}

impl Variable<Text<'_>> {
    fn is_consistent(&self) -> bool {
        if !annotation::fit(&self.fields, &self.labels, &self.element, self.size) {
            return false;
        }
        let Some(values) = self.values else {
            return self.missing.is_some();
        };
        let count =
            values.parsed().and_then(|mut all| all.try_fold(0, |count, it| it.map(|_| count + 1)));
        self.element.tiles(self.size) && count == Some(self.count())
    }
}

/// Takes a file, or the documents that a pipe received back to back. Replaced readings are left out.
pub fn read(bytes: &[u8]) -> Result<Stored<'_>> {
    let bytes = crate::without_bom(bytes);
    // The library adds to a dump for as long as a run lasts, so what it began has no limit.
    let header = Header::at_start_of(bytes);
    if header.is_none() {
        limits::JSON_BYTES.check(bytes.len() as u64)?;
    }
    let mut stored = match header {
        Some(header) if is_cut(bytes) => salvage(header, bytes)?,
        _ => documents(bytes)?,
    };
    if stored.version > 1 {
        let ids = stored.readings.iter().map(|reading| reading.id.as_str());
        let mut counts = lines::still_count(ids).into_iter();
        stored.readings.retain(|_| counts.next() == Some(true));
    }
    let mut variables = stored.readings.iter().flat_map(|reading| &reading.variables);
    if let Some(odd) = variables.find(|variable| !variable.is_consistent()) {
        let why = format!("the values or labels of `{}` do not fit its type and size", odd.name);
        return Err(Error::corrupt(WHAT, why));
    }
    Ok(stored)
}

fn documents(bytes: &[u8]) -> Result<Stored<'_>> {
    let mut all = json::parse_each::<Stored>(WHAT, VERSION, bytes)?.into_iter();
    let mut first = all.next().ok_or_else(|| Error::corrupt(WHAT, "it is empty"))?;
    first.readings.extend(all.flat_map(|later| later.readings));
    Ok(first)
}

fn is_cut(bytes: &[u8]) -> bool {
    let mut documents = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    !bytes.ends_with(lines::END.as_bytes())
        && documents.find_map(|document| document.err()).is_some_and(|error| error.is_eof())
}

fn salvage(header: Header, bytes: &[u8]) -> Result<Stored<'_>> {
    let whole_lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
    let readings = whole_lines.filter(|line| lines::id(line).is_some()).map(|line| {
        let line = line.trim_ascii_end();
        serde_json::from_slice(line.strip_suffix(b",").unwrap_or(line))
            .map_err(|error| Error::corrupt(WHAT, error))
    });
    let readings = readings.collect::<Result<_>>()?;
    Ok(Stored { version: VERSION, process: header.process, readings, is_cut: true })
}

impl std::fmt::Display for Moment {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}
