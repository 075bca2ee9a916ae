//! Clang's offload bundle, which HIP uses, plain or compressed as a whole.

use super::{Entry, Part, Scanned, Stored};
use crate::compression::{Method, Packed};
use crate::cursor::Cursor;
use crate::manifest::Language;
use crate::{Error, Name, Result, limits};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";

const WHAT: &str = "offload bundle";

/// `gfx90a` for `hipv4-amdgcn-amd-amdhsa--gfx90a`; nothing for the host's entry, OpenMP's or SYCL's.
///
/// An id of another form is returned whole, so that its entry is read or refused like any other.
pub fn arch_of_id(id: &[u8]) -> Option<String> {
    let id = Name::from(id).to_string();
    if ["host-", "openmp-", "sycl-"].iter().any(|kind| id.starts_with(kind)) {
        return None;
    }
    let arch = id.split_once("-amdhsa").map_or("", |(_, arch)| arch.trim_start_matches('-'));
    let arch = arch.strip_prefix("unknown-").unwrap_or(arch);
    Some(if arch.is_empty() { &id } else { arch }.to_owned())
}

pub fn scan(bytes: &[u8]) -> Result<Scanned<'_>> {
    let (images, size) = read_table(bytes)?;
    let part = |(arch, code)| Part::Entry(Entry::new(Language::Hip, arch, code));
    Ok((images.into_iter().map(part).collect(), size))
}

/// An architecture and its code.
type Image<'a> = (String, &'a [u8]);

fn read_table(bytes: &[u8]) -> Result<(Vec<Image<'_>>, u64)> {
    let start = Cursor::new(WHAT, bytes);
    let mut table = start.at(MAGIC.len() as u64)?;
    let count = table.u64()?;
    limits::CONTAINER_ENTRIES.check(count)?;
    let (mut entries, mut end, mut total) = (Vec::new(), 0, 0);
    for _ in 0..count {
        let (offset, size, id_size) = (table.u64()?, table.u64()?, table.u64()?);
        let id = table.take(id_size)?;
        let code = start.at(offset)?.take(size)?;
        end = end.max(offset + size);
        total += size;
        entries.extend(arch_of_id(id).map(|arch| (arch, code)));
    }
    // Entries that overlap would make the work quadratic in the file's size.
    if total > end {
        return Err(Error::corrupt(WHAT, "its entries overlap"));
    }
    let table_end = (bytes.len() - table.rest().len()) as u64;
    Ok((entries, end.max(table_end)))
}

pub fn scan_compressed(bytes: &[u8]) -> Result<Scanned<'_>> {
    let mut header = Cursor::new(WHAT, bytes).at(COMPRESSED_MAGIC.len() as u64)?;
    let version = header.u16()?;
    let method = match header.u16()? {
        0 => Method::Zlib,
        1 => Method::Zstd,
        other => return Err(Error::corrupt(WHAT, format!("unknown compression {other}"))),
    };
    let (total, size) = match version {
        1 => (bytes.len() as u64, header.u32()?),
        2 => (header.u32()?, header.u32()?),
        3 => (header.u64()?, header.u64()?),
        found => {
            return Err(Error::Newer { what: WHAT, found, newest: 3 });
        }
    };
    let _hash = header.u64()?;
    let header_size = (bytes.len() - header.rest().len()) as u64;
    let packed_size = total.checked_sub(header_size);
    let bytes = header.take(packed_size.ok_or(Error::Truncated(WHAT))?)?;
    Ok((vec![Part::PackedBundle(Packed { method, bytes, size })], total))
}

pub fn unpack(packed: Packed) -> Result<Vec<Entry<'static>>> {
    let plain = packed.unpack()?;
    if !plain.starts_with(MAGIC) {
        return Err(Error::corrupt(WHAT, "it does not decompress to a bundle"));
    }
    let entry = |(arch, code): Image| Entry {
        language: Language::Hip,
        arch,
        stored: Stored::Plain(code.to_vec().into()),
    };
    Ok(read_table(&plain)?.0.into_iter().map(entry).collect())
}
