//! Dumps as one row for each copy of a variable.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use devshadow_formats::Name;
use devshadow_formats::annotation::{self, Label};
use devshadow_formats::dump::Number;
use devshadow_formats::dump::stream::{Moment, Reading, Text};
use devshadow_formats::element::Element;
use devshadow_formats::manifest::Kind;
use serde::{Serialize, Serializer};

#[derive(Serialize)]
pub struct ValueRow<'a> {
    pub name: String,
    pub kind: Kind,
    #[serde(rename = "type")]
    pub element: Element,
    pub size: u64,
    /// Nothing for a sum.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// The launch that it was read after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// How many copies' values are added up here.
    pub copies: usize,
    pub values: Values<'a>,
    /// Where each element is in the variable, if they are not all there in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indices: Option<Vec<usize>>,
    /// Empty, or a name for each scalar of an element.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// Empty, or one for each element that is there.
    #[serde(skip_serializing_if = "<[_]>::is_empty", serialize_with = "<[_]>::serialize")]
    pub labels: Rc<[Label]>,
    /// Why the values, or some that belong in the sum, are not there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
}

#[derive(Serialize)]
pub struct Origin {
    pub dump: String,
    pub unit: Name,
    pub device: Option<i32>,
    pub point: Moment,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
}

/// Copies stay as the dumps spell them, and are parsed and added up as they are printed.
#[derive(Default)]
pub struct Values<'a> {
    /// Each with its sign.
    copies: Vec<(Text<'a>, bool)>,
    /// Of the numbers in each.
    count: usize,
    /// In place of those.
    listed: Vec<Total>,
}

/// Wide enough that adding 64-bit counters cannot wrap.
#[derive(Clone, Copy)]
pub enum Total {
    Integer(i128),
    Float(f64),
}

/// With `as_changes`, a reading after a launch gives its difference from the one before.
pub fn of<'a>(
    label: &str,
    readings: Vec<Reading<Text<'a>>>,
    as_changes: bool,
) -> Vec<ValueRow<'a>> {
    let (mut rows, mut annotations, mut earlier) = (Vec::new(), HashMap::new(), HashMap::new());
    for Reading { id, unit, cuid, device, point, pid, launch, variables } in readings {
        for variable in variables {
            let count = variable.count() as usize;
            // Of the readings after launches, only the first has these.
            let key = (
                pid,
                cuid.clone(),
                variable.symbol.clone(),
                variable.element.clone(),
                variable.size,
            );
            let own = (annotation::scalar_names(&variable.fields), Rc::from(variable.labels));
            let (fields, labels): (Vec<_>, Rc<[_]>) = match launch {
                Some(_) => annotations.entry(key.clone()).or_insert(own).clone(),
                None => own,
            };
            let mut copies = Vec::from_iter(variable.values.map(|values| (values, true)));
            if let Some(((copy, _), values)) =
                id.split_once('@').zip(variable.values).filter(|_| as_changes)
            {
                // All devices share a managed or pinned variable, and it outlives resets.
                let copy = (variable.kind == Kind::Device).then(|| copy.to_owned());
                copies.extend(earlier.insert((key, copy), values).map(|before| (before, false)));
            }
            rows.push(ValueRow {
                name: variable.name.readable(),
                origin: Some(Origin { dump: label.into(), unit: unit.clone(), device, point, pid }),
                launch: launch.as_ref().map(|launch| launch.number),
                kernel: launch.as_ref().map(|launch| launch.title()),
                copies: variable.values.is_some().into(),
                values: Values { copies, count, listed: Vec::new() },
                indices: None,
                fields,
                labels,
                kind: variable.kind,
                element: variable.element,
                size: variable.size,
                missing: variable.missing.map(|why| Name::from(why).to_string()),
            });
        }
    }
    rows
}

impl ValueRow<'_> {
    /// How many numbers an element has.
    pub fn width(&self) -> usize {
        self.element.fields().len().max(1)
    }

    /// Where the element that is at `position` here is in the variable.
    pub fn index(&self, position: usize) -> usize {
        self.indices.as_ref().map_or(position, |indices| indices[position])
    }
}

impl<'a> Values<'a> {
    pub fn listing(listed: Vec<Total>) -> Self {
        Self { listed, ..Self::default() }
    }

    /// Both must be copies of one size.
    pub fn add(&mut self, other: Self) {
        self.copies.extend(other.copies);
    }

    pub fn len(&self) -> usize {
        if self.copies.is_empty() { self.listed.len() } else { self.count }
    }

    pub fn iter(&self) -> impl Iterator<Item = Total> + Clone {
        let mut copies = Vec::from_iter(self.copies.iter().map(|&(it, sign)| (it.numbers(), sign)));
        let sums = std::iter::from_fn(move || {
            let next =
                copies.iter_mut().filter_map(|(numbers, sign)| Some((numbers.next()?, *sign)));
            next.map(|(number, sign)| Total::from(number).signed(sign)).reduce(Total::plus)
        });
        sums.chain(self.listed.iter().copied())
    }
}

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl Total {
    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn signed(self, is_positive: bool) -> Self {
        match self {
            _ if is_positive => self,
            Self::Integer(value) => Self::Integer(-value),
            Self::Float(value) => Self::Float(-value),
        }
    }

    pub fn compare(self, other: Self) -> std::cmp::Ordering {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(&b),
            _ => self.as_float().total_cmp(&other.as_float()),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a + b),
            _ => Self::Float(self.as_float() + other.as_float()),
        }
    }
}

impl From<Number> for Total {
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(value) => Self::Integer(value.into()),
            Number::Negative(value) => Self::Integer(value.into()),
            Number::Float(value) => Self::Float(value),
        }
    }
}

impl Serialize for Total {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) => value.serialize(serializer),
            Self::Float(value) => Number::Float(value).serialize(serializer),
        }
    }
}

impl fmt::Display for Total {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(out),
            Self::Float(value) => fmt::Debug::fmt(value, out),
        }
    }
}
