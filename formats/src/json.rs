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
    serde_json::from_slice::<Versioned>(bytes).map_err(corrupt)?.check(what, newest)?;
    serde_json::from_slice(bytes).map_err(corrupt)
}

/// The same for documents that stand back to back, which may borrow from `bytes`.
pub fn parse_each<'a, T: Deserialize<'a>>(
    what: &'static str,
    newest: u32,
    bytes: &'a [u8],
) -> Result<Vec<T>> {
    let corrupt = |error| Error::corrupt(what, error);
    let start = || serde_json::Deserializer::from_slice(bytes);
    for document in start().into_iter::<Versioned>() {
        document.map_err(corrupt)?.check(what, newest)?;
    }
    start().into_iter().map(|document| document.map_err(corrupt)).collect()
}

impl Versioned {
    fn check(self, what: &'static str, newest: u32) -> Result<()> {
        match self.version {
            0 => Err(Error::corrupt(what, "versions start at 1")),
            found if found > newest.into() => Err(Error::Newer { what, found, newest }),
            _ => Ok(()),
        }
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
