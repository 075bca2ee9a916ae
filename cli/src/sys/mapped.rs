//! A file's bytes without a copy: a GPU library can take gigabytes, of which little is looked at.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;

use crate::files;
use crate::report::{Failure, Result};

pub fn map_file(path: &Path) -> Result<Box<dyn AsRef<[u8]>>> {
    if files::is_standard_stream(path) || !path.is_file() {
        return Ok(Box::new(files::read(path)?));
    }
    let mapped = File::open(path).and_then(|file| map(&file));
    Ok(Box::new(mapped.map_err(|error| Failure::cannot_read(path, error))?))
}

pub fn map(file: &File) -> std::io::Result<Mmap> {
    // SAFETY: like any linker or `nm`, we rely on no one rewriting the file while it is read.
    unsafe { Mmap::map(file) }
}
