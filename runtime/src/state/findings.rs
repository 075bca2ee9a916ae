//! What the host side of `--sanitize` remembers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use devshadow_formats::finding::Site;

use crate::gpu::{Context, Mapped};
use crate::sys::loader::File;
use crate::sys::thread::Helper;
use crate::sys::ubsan::Ubsan;

pub struct FindingNotes {
    pub mailboxes: BTreeMap<Context, Arc<Mapped>>,
    pub binaries: BTreeMap<Option<File>, CheckedBinary>,
    /// What `UBSAN_OPTIONS` said when it was first needed.
    pub options: Option<Arc<UbsanOptions>>,
    /// A site can arrive from each device, unit and reset, and is reported once.
    pub reported: BTreeSet<Site>,
    /// The reader goes on for as long as this is set.
    pub is_reading: bool,
    pub reader: Option<Helper<()>>,
}

/// A program or library whose units have checks.
#[derive(Clone)]
pub struct CheckedBinary {
    pub path: Option<PathBuf>,
    /// The one that it reaches.
    pub runtime: Option<Arc<Ubsan>>,
}

pub struct UbsanOptions {
    pub exit_status: u8,
    /// The text of the suppression file.
    pub suppressions: String,
}
