//! What the command and the plugin say to each other about files of IR.

use devshadow_formats::host::OffloadEntry;
use devshadow_formats::manifest::{Language, Manifest};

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
