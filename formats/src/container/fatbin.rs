//! NVIDIA's fat binary: a header, then entries that each have a header of their own.

use super::{Entry, Part, Scanned, Stored};
use crate::compression::{Method, Packed};
use crate::cursor::Cursor;
use crate::manifest::Language;
use crate::{Error, Result, limits};

pub const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();

const WHAT: &str = "CUDA fat binary";
const PTX: u64 = 1;
const CUBIN: u64 = 2;
const LZ4_FLAG: u64 = 0x2000;
const ZSTD_FLAG: u64 = 0x8000;
const SMALLEST_ENTRY_HEADER: u64 = 48;

pub fn scan(bytes: &[u8]) -> Result<Scanned<'_>> {
    let start = Cursor::new(WHAT, bytes);
    let mut header = start.at(6)?;
    let (header_size, payload_size) = (header.u16()?, header.u64()?);
    let mut payload = Cursor::new(WHAT, start.at(header_size)?.take(payload_size)?);
    let mut entries = Vec::new();
    while !payload.rest().is_empty() {
        entries.extend(read_entry(&mut payload)?.map(Part::Entry));
        limits::CONTAINER_ENTRIES.check(entries.len() as u64)?;
    }
    Ok((entries, header_size + payload_size))
}

fn read_entry<'a>(payload: &mut Cursor<'a>) -> Result<Option<Entry<'a>>> {
    let header_size = payload.at(4)?.u32()?;
    if header_size < SMALLEST_ENTRY_HEADER {
        return Err(Error::corrupt(WHAT, "an entry's header is too short"));
    }
    let header = Cursor::new(WHAT, payload.take(header_size)?);
    let padded = payload.take(header.at(8)?.u64()?)?;
    let sm = header.at(28)?.u32()?;
    let arch = match header.at(0)?.u16()? {
        PTX => format!("compute_{sm}"),
        CUBIN => format!("sm_{sm}"),
        // NVIDIA's own intermediate formats, which are not documented.
        _ => return Ok(None),
    };
    let method = match header.at(40)?.u64()? {
        flags if flags & LZ4_FLAG != 0 => Method::Lz4Block,
        flags if flags & ZSTD_FLAG != 0 => Method::Zstd,
        _ => return Ok(Some(Entry::new(Language::Cuda, arch, padded))),
    };
    let bytes = Cursor::new(WHAT, padded).take(header.at(16)?.u32()?)?;
    let stored = Stored::Packed(Packed { method, bytes, size: header.at(56)?.u64()? });
    Ok(Some(Entry { language: Language::Cuda, arch, stored }))
}
