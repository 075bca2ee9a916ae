//! The containers in which compilers pack one device image for each architecture.

mod bundle;
mod fatbin;
mod offload;

use std::borrow::Cow;

pub use self::bundle::arch_of_id as bundle_arch;
use crate::compression::Packed;
use crate::manifest::Language;
use crate::{Error, Result, limits};

/// One architecture's code, decompressed only when asked for.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub language: Language,
    /// `sm_90`, `sm_100a`, `compute_90` for PTX, or `gfx90a`.
    pub arch: String,
    stored: Stored<'a>,
}

#[derive(Clone, Debug)]
enum Stored<'a> {
    Plain(Cow<'a, [u8]>),
    Packed(Packed<'a>),
    /// With the reason.
    Unreadable(String),
}

impl<'a> Entry<'a> {
    pub fn new(language: Language, arch: String, bytes: &'a [u8]) -> Self {
        Self { language, arch, stored: Stored::Plain(bytes.into()) }
    }

    /// ELF, PTX, bitcode or SPIR-V. An entry of a kind that is not understood is listed, and fails here.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        match &self.stored {
            Stored::Plain(bytes) => Ok(bytes.as_ref().into()),
            Stored::Packed(packed) => Ok(packed.unpack()?.into()),
            Stored::Unreadable(why) => Err(Error::unsupported(why)),
        }
    }
}

/// What a container's headers show, with nothing decompressed yet.
#[derive(Clone)]
pub(crate) enum Part<'a> {
    Entry(Entry<'a>),
    PackedBundle(Packed<'a>),
    /// Entries of a fat binary that are compressed as one, and their headers.
    PackedGroup(Packed<'a>, &'a [u8]),
}

/// The parts of one container, and how many bytes it takes up.
type Scanned<'a> = (Vec<Part<'a>>, u64);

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
    open(scan(bytes)?)
}

/// Reads the container that `bytes` start with, whatever follows it.
pub fn read_first(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    Ok(open(vec![scan_one(bytes, 1)?.0])?.remove(0))
}

/// Takes all of a file's containers at once, so that too much is refused before any is decompressed.
pub(crate) fn open(containers: Vec<Vec<Part>>) -> Result<Vec<Vec<Entry>>> {
    let mut total = 0;
    for part in containers.iter().flatten() {
        if let Part::PackedBundle(packed)
        | Part::PackedGroup(packed, _)
        | Part::Entry(Entry { stored: Stored::Packed(packed), .. }) = part
        {
            limits::DECOMPRESSED_BYTES.check(packed.size)?;
            total += packed.size;
            limits::ALL_DECOMPRESSED_BYTES.check(total)?;
        }
    }
    containers.into_iter().map(entries).collect()
}

fn entries(parts: Vec<Part>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for part in parts {
        match part {
            Part::Entry(entry) => entries.push(entry),
            Part::PackedBundle(packed) => entries.extend(bundle::unpack(packed)?),
            Part::PackedGroup(packed, table) => entries.extend(fatbin::unpack(packed, table)?),
        }
    }
    Ok(entries)
}

pub(crate) fn scan(bytes: &[u8]) -> Result<Vec<Vec<Part<'_>>>> {
    scan_nested(bytes, 1)
}

fn scan_nested(mut bytes: &[u8], depth: u64) -> Result<Vec<Vec<Part<'_>>>> {
    limits::CONTAINER_DEPTH.check(depth)?;
    let mut containers = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let (parts, size) = scan_one(&bytes[start..], depth)?;
        containers.push(parts);
        // Every reader has checked its size, but a size of zero would never end.
        bytes = &bytes[start + size.max(1) as usize..];
    }
    Ok(containers)
}

fn scan_one(bytes: &[u8], depth: u64) -> Result<Scanned<'_>> {
    if bytes.starts_with(fatbin::MAGIC) {
        fatbin::scan(bytes)
    } else if bytes.starts_with(bundle::MAGIC) {
        bundle::scan(bytes)
    } else if bytes.starts_with(bundle::COMPRESSED_MAGIC) {
        bundle::scan_compressed(bytes)
    } else if bytes.starts_with(offload::MAGIC) {
        offload::scan(bytes, depth)
    } else {
        Err(Error::unsupported("it is not a fat binary, an offload bundle or an offload binary"))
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
