//! Dumps as one row for each copy of a variable, and the sums of those.

use std::collections::HashMap;
use std::fmt;

use devshadow_formats::Name;
use devshadow_formats::dump::Number;
use devshadow_formats::dump::stream::{Moment, Reading, Text};
use devshadow_formats::element::{Element, Scalar};
use devshadow_formats::manifest::Kind;
use serde::{Serialize, Serializer};

#[derive(Serialize)]
pub struct Row<'a> {
    pub name: String,
    pub kind: Kind,
    #[serde(rename = "type")]
    pub element: Element,
    pub size: u64,
    /// Nothing for a sum.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// How many copies' values are added up here.
    pub copies: usize,
    pub values: Values<'a>,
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

/// The copies as the dumps spell them. They are parsed and added up as they are printed.
pub struct Values<'a> {
    copies: Vec<Text<'a>>,
    /// Of the numbers in each.
    count: usize,
}

/// Wide enough that adding 64-bit counters cannot wrap.
#[derive(Clone, Copy)]
pub enum Total {
    Integer(u128),
    Float(f64),
}

pub fn of<'a>(label: &str, readings: Vec<Reading<Text<'a>>>) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for Reading { unit, device, point, pid, variables, .. } in readings {
        rows.extend(variables.into_iter().map(|variable| Row {
            name: variable.name.readable(),
            origin: Some(Origin { dump: label.into(), unit: unit.clone(), device, point, pid }),
            copies: variable.values.is_some().into(),
            values: Values {
                copies: variable.values.into_iter().collect(),
                count: variable.count() as usize,
            },
            kind: variable.kind,
            element: variable.element,
            size: variable.size,
            missing: variable.missing.map(|why| Name::from(why).to_string()),
        }));
    }
    rows
}

/// Copies add up if they have one name, type and size. Addresses never do.
pub fn sum(rows: Vec<Row>) -> Vec<Row> {
    let mut sums: Vec<Row> = Vec::new();
    let mut places = HashMap::new();
    for mut row in rows {
        if row.element.fields().iter().any(|field| field.scalar == Scalar::Ptr) {
            sums.push(row);
            continue;
        }
        row.origin = None;
        let place =
            *places.entry((row.name.clone(), row.element.clone(), row.size)).or_insert(sums.len());
        let Some(sum) = sums.get_mut(place) else {
            sums.push(row);
            continue;
        };
        sum.values.copies.extend(row.values.copies);
        sum.copies += row.copies;
        sum.missing = sum.missing.take().or(row.missing);
    }
    sums
}

impl Values<'_> {
    pub fn len(&self) -> usize {
        if self.copies.is_empty() { 0 } else { self.count }
    }

    pub fn iter(&self) -> impl Iterator<Item = Total> + Clone {
        let mut copies: Vec<_> = self.copies.iter().map(|copy| copy.numbers()).collect();
        std::iter::from_fn(move || {
            copies.iter_mut().filter_map(Iterator::next).map(Total::from).reduce(Total::plus)
        })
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

    fn plus(self, other: Self) -> Self {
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
