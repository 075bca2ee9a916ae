//! A variable's bytes as numbers, and those as JSON.

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::cursor::little_endian;
use crate::element::{Element, Field, Scalar};

/// JSON has no infinity and no NaN, so those are the strings `inf`, `-inf` and `NaN`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(u64),
    Negative(i64),
    Float(f64),
}

/// Cuts a variable's bytes into numbers.
pub fn numbers(element: &Element, bytes: &[u8]) -> Vec<Number> {
    each_number(element, bytes).collect()
}

pub(super) fn each_number(element: &Element, bytes: &[u8]) -> impl Iterator<Item = Number> {
    let fields = element.fields();
    let size = element.size() as usize;
    (0..bytes.len() / size * fields.len()).map(move |index| {
        Number::of(fields[index % fields.len()], &bytes[index / fields.len() * size..])
    })
}

impl Number {
    /// One field of the element that starts `bytes`.
    pub fn of(field: Field, bytes: &[u8]) -> Self {
        let bits = little_endian(&bytes[field.offset as usize..][..field.scalar.size() as usize]);
        match field.scalar {
            // By way of its shortest spelling, so that 0.1 is not written as 0.10000000149011612.
            Scalar::F32 => {
                Self::Float(f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN))
            }
            Scalar::F64 => Self::Float(f64::from_bits(bits)),
            scalar if scalar.is_signed() => {
                let unused = 64 - 8 * scalar.size();
                let value = ((bits << unused) as i64) >> unused;
                if value < 0 { Self::Negative(value) } else { Self::Integer(bits) }
            }
            _ => Self::Integer(bits),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) => serializer.serialize_u64(value),
            Self::Negative(value) => serializer.serialize_i64(value),
            Self::Float(value) if value.is_finite() => serializer.serialize_f64(value),
            Self::Float(value) => serializer.collect_str(&value),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor)
    }
}

struct NumberVisitor;

impl Visitor<'_> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a number")
    }

    fn visit_u64<E>(self, value: u64) -> Result<Number, E> {
        Ok(Number::Integer(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Number, E> {
        Ok(Number::Negative(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Number, E> {
        Ok(Number::Float(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Number, E> {
        let special = text.parse().ok().filter(|value: &f64| !value.is_finite());
        special.map(Number::Float).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}
