//! NVIDIA's fat binary: a header, then entries that each have a header of their own.
//!
//! | Offset | In an entry's header                      |
//! |--------|-------------------------------------------|
//! | 0      | `u16` kind                                |
//! | 4      | `u32` size of the header                  |
//! | 8      | `u64` size of the contents, with padding  |
//! | 16     | `u32` compressed size                     |
//! | 20     | `u32` offset of the options, or zero      |
//! | 28     | `u32` architecture, such as 90            |
//! | 32     | `u32` offset and `u32` size of a name     |
//! | 40     | `u64` flags                               |
//! | 56     | `u64` size once decompressed              |

use super::{Entry, Part, Scanned, Stored};
use crate::compression::{Method, Packed};
use crate::cursor::Cursor;
use crate::manifest::Language;
use crate::{Error, Result, limits};

pub const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();

const WHAT: &str = "CUDA fat binary";

const PTX: u64 = 1;
const CUBIN: u64 = 2;
const LTO_IR: u64 = 8;
/// `fatbinary --concat` compresses several entries as one. Their headers follow the group's own.
const GROUP: u64 = 0x100;

const LZ4_FLAG: u64 = 0x2000;
const ZSTD_FLAG: u64 = 0x8000;
/// The `a` of `sm_90a`, and the `f` of `sm_100f`.
const ONE_ARCH_FLAG: u64 = 0x10_0000;
const FAMILY_FLAG: u64 = 0x20_0000;

const SMALLEST_HEADER: u64 = 48;
const USUAL_HEADER: u64 = 64;

pub fn scan(bytes: &[u8]) -> Result<Scanned<'_>> {
    let start = Cursor::new(WHAT, bytes);
    let mut header = start.at(MAGIC.len() as u64)?;
    let (version, header_size, payload_size) = (header.u16()?, header.u16()?, header.u64()?);
    if version > 1 {
        return Err(Error::Newer { what: WHAT, found: version, newest: 1 });
    }
    let mut payload = Cursor::new(WHAT, start.at(header_size)?.take(payload_size)?);
    let mut parts = Vec::new();
    while !payload.rest().is_empty() {
        parts.push(read_part(&mut payload)?);
        limits::CONTAINER_ENTRIES.check(parts.len() as u64)?;
    }
    Ok((parts, header_size + payload_size))
}

fn read_part<'a>(payload: &mut Cursor<'a>) -> Result<Part<'a>> {
    let header_size = payload.at(4)?.u32()?;
    if header_size < SMALLEST_HEADER {
        return Err(Error::corrupt(WHAT, "an entry's header is too short"));
    }
    let header = Cursor::new(WHAT, payload.take(header_size)?);
    let stored = stored(header, payload.take(header.at(8)?.u64()?)?)?;
    match stored {
        Stored::Packed(packed) if header.at(0)?.u16()? == GROUP => {
            Ok(Part::PackedGroup(packed, header.at(USUAL_HEADER)?.rest()))
        }
        _ => entry(header, stored).map(Part::Entry),
    }
}

fn stored<'a>(header: Cursor, padded: &'a [u8]) -> Result<Stored<'a>> {
    let method = match header.at(40)?.u64()? {
        flags if flags & LZ4_FLAG != 0 => Method::Lz4Block,
        flags if flags & ZSTD_FLAG != 0 => Method::Zstd,
        _ => return Ok(Stored::Plain(padded.into())),
    };
    let bytes = Cursor::new(WHAT, padded).take(header.at(16)?.u32()?)?;
    Ok(Stored::Packed(Packed { method, bytes, size: header.at(56)?.u64()? }))
}

fn entry<'a>(header: Cursor, stored: Stored<'a>) -> Result<Entry<'a>> {
    let suffix = match header.at(40)?.u64()? {
        flags if flags & ONE_ARCH_FLAG != 0 => "a",
        flags if flags & FAMILY_FLAG != 0 => "f",
        _ => "",
    };
    let (prefix, stored) = match header.at(0)?.u16()? {
        PTX => ("compute", stored),
        CUBIN => ("sm", stored),
        LTO_IR => {
            ("lto", Stored::Unreadable("it is NVIDIA's LTO IR, whose format is not public".into()))
        }
        kind => {
            let why = format!("it is a fat binary entry of the unknown kind {kind:#x}");
            ("unknown", Stored::Unreadable(why))
        }
    };
    let arch = format!("{prefix}_{}{suffix}", header.at(28)?.u32()?);
    Ok(Entry { language: Language::Cuda, arch, stored })
}

/// `table` is a `u32` count, a `u32` size, and a header for each member. In place of its own
/// size, a member's header has the offset of its contents.
pub fn unpack(packed: Packed, table: &[u8]) -> Result<Vec<Entry<'static>>> {
    let mut table = Cursor::new(WHAT, table);
    let (count, size) = (table.u32()?, table.u32()?);
    let mut table = Cursor::new(WHAT, table.take(size.saturating_sub(8))?);
    limits::CONTAINER_ENTRIES.check(count)?;
    let plain = packed.unpack()?;
    let (mut entries, mut total) = (Vec::new(), 0);
    for _ in 0..count {
        let header = Cursor::new(WHAT, table.take(member_header_size(table)?)?);
        let code =
            Cursor::new(WHAT, &plain).at(header.at(4)?.u32()?)?.take(header.at(8)?.u64()?)?;
        total += code.len();
        if total > plain.len() {
            return Err(Error::corrupt(WHAT, "its entries overlap"));
        }
        entries.push(entry(header, Stored::Plain(code.to_vec().into()))?);
    }
    if !table.rest().is_empty() {
        return Err(Error::unsupported("its concatenated entries have headers of an unknown form"));
    }
    Ok(entries)
}

/// A header ends after its name and its options, each of which is followed by a zero.
fn member_header_size(header: Cursor) -> Result<u64> {
    let end_of_text = |at| {
        let mut text = header.at(at)?;
        Ok(text.u32()? + text.u32()? + 1)
    };
    let options = match header.at(20)?.u32()? {
        0 => 0,
        at => end_of_text(at)?,
    };
    Ok(USUAL_HEADER.max(end_of_text(32)?).max(options).next_multiple_of(8))
}
