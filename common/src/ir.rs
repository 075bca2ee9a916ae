//! What the command and the plugin say to each other about files of IR.
//!
//! The command links no LLVM. It loads the plugin that it carries when it meets IR, and calls
//! [`IrTools`]. Both come from one build, so they agree on the layout of these types.

use devshadow_formats::Name;
use devshadow_formats::host::OffloadEntry;
use devshadow_formats::image::Contents;
use devshadow_formats::manifest::{Language, Manifest};

use crate::diagnostic::{Diagnostic, Result};
use crate::options::Options;

/// The type of the plugin's symbol `DEVSHADOW_IR_TOOLS`.
pub type Exported = fn() -> &'static dyn IrTools;

/// Each takes text or bitcode, and a name for messages.
pub trait IrTools: Sync {
    fn outline(&self, name: &str, bytes: &[u8]) -> Result<Outline>;
    fn contents(&self, name: &str, bytes: &[u8]) -> Result<IrContents>;
    /// Warnings and remarks are added to `said`.
    fn rewrite(&self, task: &Rewriting, said: &mut Vec<Diagnostic>) -> Result<Rewritten>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Device(Language),
    /// Any module for a CPU, plain C and C++ included.
    Host,
    /// GPU code that devshadow cannot work on, such as OpenMP offload or OpenCL.
    Foreign,
}

/// What a host module says of its device code.
pub struct HostContents {
    pub containers: Vec<Vec<u8>>,
    /// What devshadow has registered.
    pub records: Vec<Manifest>,
    pub entries: Vec<OffloadEntry>,
    /// Its other constant strings.
    pub text: Vec<u8>,
}

/// Enough of a module to find the others that came from its source file.
pub struct Outline {
    pub side: Side,
    pub source: Name,
    pub arch: Option<String>,
    pub expects_device_code: bool,
    pub has_cuid: bool,
}

pub enum IrContents {
    Device { language: Language, arch: Option<String>, contents: Contents },
    Host(HostContents),
}

pub struct Rewriting<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub options: &'a Options,
    /// A container of device images to embed first.
    pub image: Option<&'a [u8]>,
    pub with_remarks: bool,
    pub as_text: bool,
    /// The process is about to end, so the module need not be taken apart, which is slow.
    pub is_last: bool,
}

pub enum Rewritten {
    /// With its manifest, if it is a device module.
    Module { bytes: Vec<u8>, manifest: Option<Box<Manifest>> },
    /// The fault is in the image, not in the module.
    BadImage(Diagnostic),
}
