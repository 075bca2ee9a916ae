//! The `.profraw` file that LLVM's profile runtime writes for one program or library.
//!
//! The layout is that of `InstrProfData.inc`: version 8 up to LLVM 17, 9 in 18, and then 10.

use crate::compression::{Method, Packed};
use crate::cursor::Cursor;
use crate::{Error, Name, Result};

const WHAT: &str = "profile";
const MAGIC: u64 = u64::from_be_bytes(*b"\xfflprofr\x81");
const SINGLE_BYTE_FLAG: u64 = 1 << 60;

pub struct RawProfile<'a> {
    /// Empty if the binary has none.
    pub build_id: &'a [u8],
    /// A copy of the binary's section of [names].
    pub names: &'a [u8],
    pub functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    pub name_hash: u64,
    pub hash: u64,
    counters: &'a [u8],
    /// A bit for each test vector of MC/DC.
    pub bitmap: &'a [u8],
}

impl Function<'_> {
    pub fn counters(&self) -> impl ExactSizeIterator<Item = u64> {
        self.counters.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes))
    }
}

impl<'a> RawProfile<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        let mut file = Cursor::new(WHAT, bytes);
        if file.u64()? != MAGIC {
            return Err(Error::corrupt(WHAT, "it is not a raw profile of LLVM's"));
        }
        let flags = file.u64()?;
        let version = flags as u32;
        if !(8..=11).contains(&version) || flags & SINGLE_BYTE_FLAG != 0 {
            return Err(Error::unsupported(
                "the profile does not have the counters of LLVM 16 to 23",
            ));
        }
        let mut since = |first: u32| if version >= first { file.u64() } else { Ok(0) };
        let (ids_size, records) = (since(8)?, since(8)?);
        let (counters_padding, counters, bitmaps_padding) = (since(8)?, since(8)?, since(8)?);
        let (bitmaps_size, uniform_padding) = (since(9)?, since(9)?);
        // Only LLVM's own GPU runtime has counters of uniform branches.
        let (uniform_counters, names_padding, _) = (since(11)?, since(11)?, since(11)?);
        let names_size = since(8)?;
        let (counters_offset, bitmaps_offset) = (since(8)?, since(9)?);
        let _about_value_profiles = [since(8)?, since(10)?, since(10)?, since(8)?];

        let mut ids = Cursor::new(WHAT, file.take(ids_size)?);
        let build_id = if ids_size == 0 { &[] } else { ids.u64().and_then(|it| ids.take(it))? };
        let record_size = match version {
            8 => 48,
            9 | 10 => 64,
            _ => 72,
        };
        let records = file.take(records.saturating_mul(record_size))?;
        let mut section = |padding, size| {
            file.take(padding)?;
            Ok(Cursor::new(WHAT, file.take(size)?))
        };
        let counters = section(counters_padding, counters.saturating_mul(8))?;
        let bitmaps = section(bitmaps_padding, bitmaps_size)?;
        section(uniform_padding, uniform_counters.saturating_mul(8))?;
        let names = section(names_padding, names_size)?.rest();

        let function = |(record, position): (&'a [u8], u64)| {
            // A record's pointers count from itself, and the header's offsets from the first record.
            let slice = |section: Cursor<'a>, offset, pointer: u64, size| match size {
                0 => Ok(&[][..]),
                _ => section.at(pointer.wrapping_add(position).wrapping_sub(offset))?.take(size),
            };
            let mut fields = Cursor::new(WHAT, record);
            let (name_hash, hash, to_counters) = (fields.u64()?, fields.u64()?, fields.u64()?);
            fields.take(if version >= 11 { 8 } else { 0 })?;
            let to_bitmap = if version == 8 { 0 } else { fields.u64()? };
            let count = fields.at(16)?.u32()?;
            // MC/DC had another form in LLVM 18, which has no device coverage.
            let bitmap_size = if version >= 10 { fields.at(28)?.u32()? } else { 0 };
            Ok(Function {
                name_hash,
                hash,
                counters: slice(counters, counters_offset, to_counters, count * 8)?,
                bitmap: slice(bitmaps, bitmaps_offset, to_bitmap, bitmap_size)?,
            })
        };
        let records = records.chunks(record_size as usize).zip((0..).step_by(record_size as usize));
        Ok(Self { build_id, names, functions: records.map(function).collect::<Result<_>>()? })
    }
}

/// The functions that a `__llvm_prf_names` section lists.
pub fn names(section: &[u8]) -> Result<Vec<Name>> {
    let (mut cursor, mut names) = (Cursor::new("list of functions", section), Vec::new());
    while !cursor.rest().is_empty() {
        // A linker may pad the units' lists with zeros.
        let size @ 1.. = cursor.uleb128()? else { continue };
        let list = match cursor.uleb128()? {
            0 => cursor.take(size)?.to_vec(),
            packed => {
                Packed { method: Method::Zlib, bytes: cursor.take(packed)?, size }.unpack()?
            }
        };
        names.extend(list.split(|&byte| byte == 1).map(Name::from));
    }
    Ok(names)
}
