//! What a compile knows of its sources that clang's coverage mapping leaves out.
//!
//! The mapping has nothing on a template that is never instantiated, and takes every `constexpr`
//! function for device code. Each job adds an *outline* of each file: its functions, as text.

use serde::{Deserialize, Serialize};

use crate::json::is_default;
use crate::{Name, Result, hash, packed_json};

/// In a host file, this section holds the host's entries. The device's are in its profile.
pub const HOST_SECTION: &str = ".devshadow_outlines";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    File(Outline),
    /// A glob of `--cover`, and whether the unit has a file that it matches.
    Cover(String, bool),
    /// The toolchain's headers that the unit's mapping names, spelled as in an [`Outline`].
    Toolchain {
        folder: Name,
        names: Vec<Name>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// Where a relative `name` starts. Both are as the coverage mapping spells them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folder: Name,
    pub name: Name,
    /// The [digest] of its text.
    pub digest: u64,
    /// It is the file that was compiled, and no header.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unit: bool,
    /// `--cover` has asked for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_named: bool,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub kind: Kind,
    /// Empty unless it is a template.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The lines of its braces.
    pub span: [u32; 2],
    /// The first and last of each run of lines that hold code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lines: Vec<[u32; 2]>,
    /// The same for its statements, if it is a template that has an `if constexpr`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub statements: Vec<[u32; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Clang maps it even if nothing uses it.
    Plain,
    /// Also a member of a class template.
    Template,
    /// It may be used at compile time, or only by the other side.
    Constexpr,
    Lambda,
}

impl Entry {
    pub fn encode(&self) -> Result<Vec<u8>> {
        packed_json::pack(self)
    }

    pub fn decode_all(section: &[u8]) -> Result<Vec<Self>> {
        packed_json::unpack_all(section, |json| {
            serde_json::from_slice(json).map_err(|error| crate::Error::corrupt("outline", error))
        })
    }
}

/// Tells a source file from others, whichever line ends and byte order mark it was saved with.
pub fn digest(text: &[u8]) -> u64 {
    hash(crate::without_bom(text).split(|&byte| byte == b'\r').collect::<Vec<_>>().concat())
}
