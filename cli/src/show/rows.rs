//! Dumps as one row for each copy of a variable, and the sums of those.

use std::collections::HashMap;
use std::fmt;

use devshadow_formats::Name;
use devshadow_formats::dump::{Dump, Number, Point};
use devshadow_formats::element::{Element, Scalar};
use devshadow_formats::manifest::Kind;
use serde::{Serialize, Serializer};

#[derive(Serialize)]
pub struct Row {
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
    pub values: Vec<Total>,
    /// Why the values, or some that belong in the sum, are not there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
}

#[derive(Serialize)]
pub struct Origin {
    pub dump: String,
    pub unit: Name,
    pub device: Option<i32>,
    pub point: Point,
}

/// Wide enough that adding 64-bit counters cannot wrap.
#[derive(Clone, Copy)]
pub enum Total {
    Integer(u128),
    Float(f64),
}

pub fn of(label: &str, dump: Dump) -> Vec<Row> {
    let mut rows = Vec::new();
    for reading in dump.readings {
        rows.extend(reading.variables.into_iter().map(|variable| Row {
            name: variable.name.readable(),
            kind: variable.kind,
            element: variable.element,
            size: variable.size,
            origin: Some(Origin {
                dump: label.into(),
                unit: reading.unit.clone(),
                device: reading.device,
                point: reading.point,
            }),
            copies: variable.values.is_some().into(),
            values: variable.values.into_iter().flatten().map(Total::from).collect(),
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
        sum.values.resize(sum.values.len().max(row.values.len()), Total::Integer(0));
        sum.values.iter_mut().zip(row.values).for_each(|(total, value)| *total = total.plus(value));
        sum.copies += row.copies;
        sum.missing = sum.missing.take().or(row.missing);
    }
    sums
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
