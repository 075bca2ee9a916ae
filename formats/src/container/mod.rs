//! The containers in which compilers pack one device image for each architecture.

mod bundle;
mod fatbin;
mod offload;

use std::borrow::Cow;

pub use self::bundle::arch_of_id as bundle_arch;
use crate::compression::{self, Method};
use crate::manifest::Language;
use crate::{Error, Result, limits};

/// One architecture's code, decompressed only when asked for.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub language: Language,
    /// `sm_90`, `compute_90` for PTX, or `gfx90a`.
    pub arch: String,
    stored: Cow<'a, [u8]>,
    packing: Option<(Method, u64)>,
}

impl<'a> Entry<'a> {
    pub fn new(language: Language, arch: String, bytes: &'a [u8]) -> Self {
        Self { language, arch, stored: bytes.into(), packing: None }
    }

    /// ELF, PTX or bitcode.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        match self.packing {
            None => Ok(self.stored.as_ref().into()),
            Some((method, size)) => Ok(compression::decompress(method, &self.stored, size)?.into()),
        }
    }

    pub fn is_ptx(&self) -> bool {
        self.arch.starts_with("compute_")
    }

    fn into_owned(self) -> Entry<'static> {
        Entry { stored: self.stored.into_owned().into(), ..self }
    }
}

/// The entries of one container, and how many bytes it takes up.
type Parsed<'a> = (Vec<Entry<'a>>, u64);

pub fn is_container(bytes: &[u8]) -> bool {
    let magics = [fatbin::MAGIC, bundle::MAGIC, bundle::COMPRESSED_MAGIC, offload::MAGIC];
    magics.iter().any(|magic| bytes.starts_with(magic))
}

/// Such containers hold one architecture each, so those of one object belong together.
pub fn is_offload_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(offload::MAGIC)
}

/// Reads containers that stand back to back, with padding between them, as a
/// linker leaves them in a section. Each gives one list of entries.
pub fn read_all(bytes: &[u8]) -> Result<Vec<Vec<Entry<'_>>>> {
    read_nested(bytes, 1)
}

/// Reads the container that `bytes` start with, whatever follows it.
pub fn read_first(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    Ok(read_one(bytes, 1)?.0)
}

fn read_nested(mut bytes: &[u8], depth: u64) -> Result<Vec<Vec<Entry<'_>>>> {
    limits::CONTAINER_DEPTH.check(depth)?;
    let mut containers = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let (entries, size) = read_one(&bytes[start..], depth)?;
        containers.push(entries);
        // Every reader has checked its size, but a size of zero would never end.
        bytes = &bytes[start + size.max(1) as usize..];
    }
    Ok(containers)
}

fn read_one(bytes: &[u8], depth: u64) -> Result<Parsed<'_>> {
    if bytes.starts_with(fatbin::MAGIC) {
        fatbin::read(bytes)
    } else if bytes.starts_with(bundle::MAGIC) {
        bundle::read(bytes)
    } else if bytes.starts_with(bundle::COMPRESSED_MAGIC) {
        bundle::read_compressed(bytes)
    } else if bytes.starts_with(offload::MAGIC) {
        offload::read(bytes, depth)
    } else {
        let why = "it is not a fat binary, an offload bundle or an offload binary";
        Err(Error::corrupt("device image container", why))
    }
}

/// Drops PTX that stands beside machine code for the same architecture, as it says nothing new.
pub fn without_redundant_ptx(mut entries: Vec<Entry>) -> Vec<Entry> {
    let compiled: std::collections::HashSet<_> = entries
        .iter()
        .filter_map(|entry| Some(format!("compute_{}", entry.arch.strip_prefix("sm_")?)))
        .collect();
    entries.retain(|entry| !compiled.contains(&entry.arch));
    entries
}
