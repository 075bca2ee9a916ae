//! What a program hands to a GPU driver's loader: an image or a container, with no size given.

use std::collections::HashSet;

use crate::architecture::preference;
use crate::cursor::little_endian;
use crate::manifest::Manifest;
use crate::{Error, Result, container, image, limits, record};

/// Memory that is known to hold a whole image, so that it can be read as far as its headers say.
pub trait Memory {
    fn bytes(&self, offset: u64, size: u64) -> &[u8];

    fn number(&self, offset: u64, size: u64) -> u64 {
        little_endian(self.bytes(offset, size))
    }
}

/// The size of the image that starts `memory`; nothing for text, which ends at a NUL.
pub fn size(memory: &impl Memory) -> Result<Option<u64>> {
    let start = memory.bytes(0, 4);
    Ok(Some(match start {
        _ if image::is_elf(start) => elf_size(memory),
        [0x50, 0xED, 0x55, 0xBA] => memory.number(6, 2) + memory.number(8, 8),
        b"__CL" => bundle_size(memory)?,
        b"CCOB" => match memory.number(4, 2) {
            2 => memory.number(8, 4),
            3 => memory.number(8, 8),
            _ => return Err(Error::unsupported("its compressed bundle does not give its size")),
        },
        _ => return Ok(None),
    }))
}

fn elf_size(memory: &impl Memory) -> u64 {
    const NO_BITS: u64 = 8;
    let (sections, each, count) =
        (memory.number(40, 8), memory.number(58, 2), memory.number(60, 2));
    // Too many sections for the header are counted in the first one.
    let count = if count == 0 && sections != 0 { memory.number(sections + 32, 8) } else { count };
    let segments_end = memory.number(32, 8) + memory.number(54, 2) * memory.number(56, 2);
    // NVIDIA's own types, from here on, include some that have a size but no bytes.
    const VENDOR_TYPES: u64 = 0x7000_0000;
    let has_bytes =
        |&at: &u64| matches!(memory.number(at + 4, 4), kind @ 1..VENDOR_TYPES if kind != NO_BITS);
    let ends = (0..count).map(|index| sections + index * each).filter(has_bytes);
    ends.map(|at| memory.number(at + 24, 8) + memory.number(at + 32, 8))
        .fold(segments_end.max(sections + each * count), u64::max)
}

fn bundle_size(memory: &impl Memory) -> Result<u64> {
    let (count, mut at, mut end) = (memory.number(24, 8), 32, 0);
    limits::CONTAINER_ENTRIES.check(count)?;
    for _ in 0..count {
        end = end.max(memory.number(at, 8) + memory.number(at + 8, 8));
        at += 24 + memory.number(at + 16, 8);
    }
    Ok(end.max(at))
}

/// The manifests in an image or container. Given an NVIDIA GPU's number, such as 90, only the
/// code that it would run is decompressed.
pub fn manifests(bytes: &[u8], sm: Option<u32>) -> Result<Vec<Manifest>> {
    if !container::is_container(bytes) {
        return in_image(bytes);
    }
    let mut entries = container::read_first(bytes)?;
    if let Some(sm) = sm {
        let best = entries.iter().filter_map(|entry| Some((preference(&entry.arch, sm)?, entry)));
        entries = Vec::from_iter(best.max_by_key(|(fit, _)| *fit).map(|(_, entry)| entry.clone()));
    }
    let (mut manifests, mut cuids) = (Vec::new(), HashSet::new());
    for entry in entries {
        let found = in_image(&entry.bytes()?)?;
        manifests.extend(found.into_iter().filter(|manifest| cuids.insert(manifest.cuid.clone())));
    }
    Ok(manifests)
}

fn in_image(bytes: &[u8]) -> Result<Vec<Manifest>> {
    // Nearly every image is someone else's, and need not be parsed.
    match memchr::memmem::find(bytes, record::DEVICE_SYMBOL_PREFIX.as_bytes()) {
        Some(_) => Ok(image::read(bytes)?.manifests),
        None => Ok(Vec::new()),
    }
}
