//! Any file that can hold device code, read into one form for `inspect` and `check`.

mod names;
mod read;

use std::path::PathBuf;

use devshadow_formats::host::OffloadEntry;
use devshadow_formats::image::Contents;
use devshadow_formats::manifest::{Language, Manifest};

pub use self::names::HeldNames;
use crate::files;
use crate::report::Result;

/// A file, or a member of an archive.
pub struct Binary {
    pub label: String,
    pub images: Vec<Image>,
    /// Nothing if it is device code alone.
    pub host: Option<Host>,
}

/// The device code of one unit, or of the units that were linked together.
pub struct Image {
    pub language: Language,
    /// PTX too, which `code` leaves out where it repeats machine code.
    pub targets: Vec<String>,
    /// By architecture.
    pub code: Vec<(String, Contents)>,
}

pub struct Host {
    /// What devshadow has registered.
    pub records: Vec<Manifest>,
    pub entries: Vec<OffloadEntry>,
    pub names: HeldNames,
}

/// Goes on past a bad file, so that the rest are still reported. Returns whether all could be read.
pub fn for_each(inputs: &[PathBuf], mut visit: impl FnMut(Binary)) -> bool {
    let mut all_read = true;
    let mut take = |binaries: Result<Vec<Binary>>| match binaries {
        Ok(binaries) => binaries.into_iter().for_each(&mut visit),
        Err(failure) => {
            failure.report();
            all_read = false;
        }
    };
    for input in inputs {
        if !input.is_dir() {
            take(read::file(input));
            continue;
        }
        match files::walk(input, None) {
            Ok(paths) => paths
                .iter()
                .filter(|path| read::is_worth_reading(path))
                .for_each(|path| take(read::file(path))),
            Err(failure) => take(Err(failure)),
        }
    }
    all_read
}

impl Image {
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.code.iter().flat_map(|(_, contents)| &contents.manifests)
    }
}
