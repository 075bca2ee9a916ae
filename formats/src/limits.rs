//! Bounds on untrusted input, checked before anything is allocated for it.

use std::path::Path;

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Limit {
    what: &'static str,
    pub most: u64,
}

pub const DECOMPRESSED_BYTES: Limit = Limit::new("the decompressed size in bytes", 1 << 30);
pub const ALL_DECOMPRESSED_BYTES: Limit =
    Limit::new("the decompressed size of all images in bytes", 1 << 35);
pub const JSON_BYTES: Limit = Limit::new("the JSON size in bytes", 1 << 30);
/// Names can share their bytes, so a small file could otherwise ask for endless work.
pub const NAME_BYTES: Limit = Limit::new("the size of all names in bytes", 1 << 30);
pub const CONTAINER_ENTRIES: Limit = Limit::new("the number of images in a container", 1 << 16);
pub const CONTAINER_DEPTH: Limit = Limit::new("the nesting of containers", 4);
pub const VARIABLES: Limit = Limit::new("the number of variables in a unit", 1 << 22);
pub const VARIABLE_BYTES: Limit = Limit::new("the size of a variable in bytes", 1 << 40);
pub const RECORD_BYTES: Limit = Limit::new("the size of a stream's record in bytes", 256);
pub const TRACE_CHUNK_BYTES: Limit = Limit::new("the size of a chunk of records in bytes", 1 << 24);
pub const COUNTERS: Limit = Limit::new("the number of profile counters in a unit", 1 << 24);
pub const SOURCE_LINES: Limit = Limit::new("the number of a line of source", 1 << 24);

impl Limit {
    const fn new(what: &'static str, most: u64) -> Self {
        Self { what, most }
    }

    pub fn check(self, found: u64) -> Result<()> {
        if found > self.most {
            return Err(Error::PastLimit { what: self.what, found, limit: self.most });
        }
        Ok(())
    }

    /// Refuses a file by its size, before it is read. Any other trouble is left to the read.
    pub fn check_file(self, path: &Path) -> Result<()> {
        self.check(path.metadata().map_or(0, |found| found.len()))
    }
}
