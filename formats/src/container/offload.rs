//! LLVM's offload binary, which the new driver embeds: images, each with its key-value strings.
//!
//! Version 1 holds one image. Version 2, from LLVM 23, holds several, and gives each value a size.

use super::{Entry, Part, Scanned};
use crate::cursor::Cursor;
use crate::manifest::Language;
use crate::{Error, Name, Result, limits};

pub const MAGIC: &[u8] = &[0x10, 0xFF, 0x10, 0xAD];

const WHAT: &str = "offload binary";
const NEWEST: u32 = 2;
const ENTRY_SIZE: u64 = 40;
const NO_IMAGE_FLAG: u64 = 1;
const LONGEST_ARCH: usize = 128;
const MOST_STRINGS: u64 = 1024;

pub fn scan(bytes: &[u8], depth: u64) -> Result<Scanned<'_>> {
    let mut header = Cursor::new(WHAT, bytes).at(MAGIC.len() as u64)?;
    let version = header.u32()?;
    if version > NEWEST.into() {
        return Err(Error::Newer { what: WHAT, found: version, newest: NEWEST });
    }
    let size = header.u64()?;
    let whole = Cursor::new(WHAT, Cursor::new(WHAT, bytes).take(size)?);
    let mut table = whole.at(header.u64()?)?;
    let count = if version < 2 { 1 } else { header.u64()? };
    limits::CONTAINER_ENTRIES.check(count)?;

    let (mut parts, mut total) = (Vec::new(), 0);
    for _ in 0..count {
        let mut entry = Cursor::new(WHAT, table.take(ENTRY_SIZE)?).at(2)?;
        let (kind, flags) = (entry.u16()?, entry.u32()?);
        let Some(language) = language(kind)?.filter(|_| version < 2 || flags & NO_IMAGE_FLAG == 0)
        else {
            continue;
        };
        let (strings, string_count) = (whole.at(entry.u64()?)?, entry.u64()?);
        let image = whole.at(entry.u64()?)?.take(entry.u64()?)?;
        total += image.len() as u64;
        if total > size {
            return Err(Error::corrupt(WHAT, "its entries overlap"));
        }
        if super::is_container(image) {
            parts.extend(super::scan_nested(image, depth + 1)?.concat());
        } else {
            let arch = read_arch(whole, strings, string_count, version)?;
            parts.push(Part::Entry(Entry::new(language, arch, image)));
        }
    }
    Ok((parts, size))
}

/// Nothing for OpenMP, SYCL and OpenACC.
fn language(kind: u64) -> Result<Option<Language>> {
    match kind {
        2 => Ok(Some(Language::Cuda)),
        // LLVM 21 made the kinds a bit mask, which moved HIP from 3 to 4.
        3 | 4 => Ok(Some(Language::Hip)),
        1 | 8 | 16 => Ok(None),
        _ => {
            Err(Error::unsupported(format!("it holds an image of the unknown offload kind {kind}")))
        }
    }
}

fn read_arch(whole: Cursor, mut strings: Cursor, count: u64, version: u64) -> Result<String> {
    for _ in 0..count.min(MOST_STRINGS) {
        let (key, mut value) = (whole.at(strings.u64()?)?, whole.at(strings.u64()?)?);
        let value = if version < 2 { value.rest() } else { value.take(strings.u64()?)? };
        if key.rest().starts_with(b"arch\0") {
            let length = value.iter().take(LONGEST_ARCH).take_while(|&&byte| byte != 0).count();
            return Ok(Name::from(&value[..length]).to_string());
        }
    }
    Err(Error::corrupt(WHAT, "it names no architecture"))
}
