//! Reading JSON documents that carry a `version`.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, limits};

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

/// The version is read first, so that a newer document is reported as newer
/// and not as whatever its new fields would trip over.
pub fn parse<T: DeserializeOwned>(what: &'static str, newest: u32, bytes: &[u8]) -> Result<T> {
    limits::JSON_BYTES.check(bytes.len() as u64)?;
    let bytes = crate::without_bom(bytes);
    let corrupt = |error| Error::corrupt(what, error);
    match serde_json::from_slice(bytes).map_err(corrupt)? {
        Versioned { version: 0 } => Err(Error::corrupt(what, "versions start at 1")),
        Versioned { version: found } if found > newest.into() => {
            Err(Error::Newer { what, found, newest })
        }
        _ => serde_json::from_slice(bytes).map_err(corrupt),
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
