//! A dump or a trace that can be read more than once.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use devshadow_formats::trace::MAGIC;
use memmap2::Mmap;

use crate::report::{Failure, Result};
use crate::{files, sys};

pub struct Input {
    path: PathBuf,
    pub label: String,
    pub file: File,
    /// As it was when it was opened. Its program may still be writing.
    pub size: u64,
    pub is_trace: bool,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let opened = || {
            let file = match files::is_standard_stream(path) {
                true => spooled(io::stdin())?,
                false if path.is_file() => File::open(path)?,
                false => spooled(File::open(path)?)?,
            };
            let (size, mut start) = (file.metadata()?.len(), [0; MAGIC.len()]);
            let is_trace = file.read_exact_at(&mut start, 0).is_ok() && start == *MAGIC;
            Ok(Self { path: path.into(), label: files::label(path), file, size, is_trace })
        };
        opened().map_err(|error: io::Error| Failure::cannot_read(path, error))
    }

    pub fn map(&self) -> Result<Mmap> {
        sys::map(&self.file).map_err(|error| Failure::cannot_read(&self.path, error))
    }

    pub fn is_at(&self, path: &Path) -> bool {
        let identity = |found: io::Result<fs::Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
        identity(fs::metadata(path)) == identity(self.file.metadata())
    }
}

fn spooled(mut pipe: impl io::Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut file).map(|_| file)
}
