//! Any file that can hold device code, read into one form for `inspect` and `check`.

mod calls;
mod names;
mod read;

use std::collections::BTreeMap;
use std::path::PathBuf;

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::host::OffloadEntry;
use devshadow_formats::image::Contents;
use devshadow_formats::manifest::{Language, Manifest};

pub use self::calls::Call;
pub use self::names::HeldNames;
use crate::files;
use crate::report::{self, Result};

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
    /// Why each of the other architectures could not be read.
    pub unread: Vec<Diagnostic>,
}

pub struct Host {
    /// What devshadow has registered.
    pub records: Vec<Manifest>,
    pub entries: Vec<OffloadEntry>,
    pub names: HeldNames,
    /// The registrations that its machine code makes.
    pub calls: Vec<Call>,
}

/// How much of the host's code to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    DataOnly,
    WithCalls,
}

/// Goes on past a bad file, so that the rest are still reported. Returns whether all could be read.
pub fn for_each(inputs: &[PathBuf], depth: Depth, mut visit: impl FnMut(Binary)) -> bool {
    let mut all_read = true;
    let mut take = |binary: Result<Binary>| match binary {
        Ok(binary) => {
            // A library can hold thousands of images that are unread for one reason.
            let unread = binary.images.iter().flat_map(|image| &image.unread);
            let reasons: BTreeMap<_, _> = unread.map(|why| (&why.message, why)).collect();
            reasons.values().for_each(|why| report::say(Some(&binary.label), why));
            all_read &= reasons.is_empty();
            visit(binary);
        }
        Err(failure) => {
            failure.report();
            all_read = false;
        }
    };
    for input in inputs {
        if !input.is_dir() {
            read::file(input, depth, &mut take);
            continue;
        }
        for found in files::walk(input, None) {
            match found {
                Ok(path) if read::is_worth_reading(&path) => read::file(&path, depth, &mut take),
                Ok(_) => {}
                Err(failure) => take(Err(failure)),
            }
        }
    }
    all_read
}

impl Image {
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.code.iter().flat_map(|(_, contents)| &contents.manifests)
    }
}
