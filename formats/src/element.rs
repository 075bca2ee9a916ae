//! The element type of a variable: enough to show its bytes as numbers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// In the order of `devshadow_scalar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Ptr,
    I8,
    I16,
    I32,
    I64,
}

/// A variable is one element, or an array of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a scalar type, or a struct's size and fields")]
pub enum Element {
    Scalar(Scalar),
    Struct { size: u64, fields: Vec<Field> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub offset: u64,
    #[serde(rename = "type")]
    pub scalar: Scalar,
}

impl Scalar {
    pub fn size(self) -> u64 {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::Ptr => 8,
        }
    }

    /// The signed integer of its size, if it is an unsigned one.
    pub fn signed(self) -> Self {
        match self {
            Self::U8 => Self::I8,
            Self::U16 => Self::I16,
            Self::U32 => Self::I32,
            Self::U64 => Self::I64,
            other => other,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_integer(self) -> bool {
        self.signed().is_signed()
    }
}

impl Element {
    /// What stands in for a type that has no better description.
    pub const BYTE: Self = Self::Scalar(Scalar::U8);

    pub fn size(&self) -> u64 {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Struct { size, .. } => *size,
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        match *self {
            Self::Scalar(scalar) => vec![Field { offset: 0, scalar }],
            Self::Struct { ref fields, .. } => fields.clone(),
        }
    }

    /// Whether a variable of `size` bytes can be cut into such elements.
    pub fn tiles(&self, size: u64) -> bool {
        let fields = self.fields();
        let inside =
            |field: &Field| field.offset.saturating_add(field.scalar.size()) <= self.size();
        !fields.is_empty() && fields.iter().all(inside) && size.is_multiple_of(self.size())
    }
}

impl Default for Element {
    fn default() -> Self {
        Self::BYTE
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(out),
            Self::Struct { fields, .. } => {
                let names: Vec<_> = fields.iter().map(|field| field.scalar.to_string()).collect();
                write!(out, "{{{}}}", names.join(" "))
            }
        }
    }
}
