//! The part of a manifest that carries clang's device counters to the host.
//!
//! Counters that are always equal are stored once on the device, in a *slot*. Each
//! slot is spread over several copies, so that warps do not queue on one word.

use serde::{Deserialize, Serialize};

use crate::compression::{Method, Packed};
use crate::cursor::Cursor;
use crate::json::is_default;
use crate::mapping::{Kind, Mapping, Region};
use crate::outline;
use crate::{Error, Name, Result, hash, limits};

/// The role of the device array of `u64`: `copies` rows of `stride` slots.
pub const SLOTS_ROLE: &str = "slots";
/// The role of the device `u64` that holds the `id` of the layout that was loaded.
pub const LAYOUT_ROLE: &str = "layout";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub functions: Vec<Function>,
    /// One for each architecture, since each is optimised on its own.
    pub layouts: Vec<Layout>,
    /// Clang's tables of file names, which the functions' regions refer to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file_tables: Vec<FileTable>,
    /// For code that nvcc has compiled, in place of clang's regions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line_flags: Option<LineFlags>,
}

/// Each counter stands for a line, and tells only whether that ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineFlags {
    /// Each with the [digest](outline::digest) of its text, if it is covered.
    pub files: Vec<(Name, Option<u64>)>,
    /// One for each function of the profile.
    pub functions: Vec<FlaggedFunction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlaggedFunction {
    pub file: usize,
    /// Its first and last line.
    pub span: [u32; 2],
    /// The file and line of each counter, in order. Those of inlined functions are among them.
    pub lines: Vec<(usize, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    /// Its name in the `.profraw`.
    pub name: Name,
    pub hash: u64,
    /// Zero for a function that clang mapped but never emitted. Those for the
    /// [test vectors](crate::mapping::Mapping::test_vectors) of MC/DC come last.
    pub counters: u32,
    /// How many sites there are of each kind of value profile. They stay empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value_sites: Vec<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub regions: Option<Regions>,
}

/// One function's coverage mapping, in LLVM's encoding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Regions {
    /// The hash that identifies its file table.
    pub file_table: u64,
    #[serde(with = "hex")]
    pub encoded: Vec<u8>,
}

/// A function in a `__llvm_covfun` section.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    pub name_hash: u64,
    pub function_hash: u64,
    pub regions: Regions,
}

/// The bytes of a `__llvm_coverage_mapping` global.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileTable(#[serde(with = "hex")] pub Vec<u8>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub id: u64,
    pub copies: u32,
    pub stride: u32,
    /// For each slot, the counters that one count in it stands for. Each of the architecture's
    /// functions is named, if only with a weight of zero.
    pub slots: Vec<Vec<Share>>,
    /// The sources, as this architecture's job has seen them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outlines: Vec<outline::Entry>,
}

/// Written as `[function, counter, weight]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, u32, u64)", into = "(u32, u32, u64)")]
pub struct Share {
    pub function: u32,
    pub counter: u32,
    pub weight: u64,
}

/// The host's half of the slots: where the run-time library adds the device's counts.
#[repr(C)]
pub struct HostCounters {
    /// One for each function of the profile.
    pub functions: *const HostFunction,
    /// How far the profile runtime has moved the counters, as it does in continuous mode; or null.
    pub counter_bias: *const isize,
    pub bitmap_bias: *const isize,
}

#[repr(C)]
pub struct HostFunction {
    pub counters: *mut u64,
    /// Its MC/DC bits. Its device counters from `first_bit` on each stand for one.
    pub bits: *mut u8,
    pub first_bit: u64,
}

/// Sets a device function apart from the host's of that name, whose code may differ.
pub const DEVICE_SUFFIX: &str = ".device";

/// A device function's profile name without our suffixes.
pub fn host_name(name: &Name) -> Name {
    let bytes = name.as_bytes();
    let suffix =
        bytes.windows(DEVICE_SUFFIX.len()).rposition(|window| window == DEVICE_SUFFIX.as_bytes());
    // A static function's name starts with its file's, which may hold anything.
    let is_at_end = |&start: &usize| !bytes[start..].iter().any(|byte| b":;".contains(byte));
    bytes[..suffix.filter(is_at_end).unwrap_or(bytes.len())].into()
}

impl Profile {
    pub(crate) fn validate(&self) -> Result<()> {
        let sites = |f: &Function| f.value_sites.iter().map(|&n| u64::from(n)).sum::<u64>();
        let counters = self.functions.iter().map(|f| u64::from(f.counters) + sites(f));
        limits::COUNTERS.check(counters.sum())?;
        let exists = |share: &Share| {
            let function = self.functions.get(share.function as usize);
            function.is_some_and(|function| share.counter < function.counters)
        };
        let fits = |layout: &Layout| {
            (1..=Layout::MOST_COPIES).contains(&layout.copies)
                && (layout.slots.len().max(1) as u64..=limits::COUNTERS.most)
                    .contains(&layout.stride.into())
                && layout.slots.iter().flatten().all(exists)
        };
        let has_files = |flags: &LineFlags| {
            let is_sound = |it: &FlaggedFunction| {
                let mut places = it.lines.iter().copied().chain([(it.file, it.span[1])]);
                it.span.is_sorted()
                    && places.all(|it| {
                        it.0 < flags.files.len() && u64::from(it.1) <= limits::SOURCE_LINES.most
                    })
            };
            flags.functions.iter().all(is_sound)
        };
        if !self.layouts.iter().all(fits) || !self.line_flags.iter().all(has_files) {
            return Err(Error::corrupt("manifest", "its profile is inconsistent"));
        }
        Ok(())
    }
}

impl Layout {
    pub const MOST_COPIES: u32 = 1024;

    /// Each function's counters, from the bytes of the slot array.
    pub fn counts(&self, functions: &[Function], bytes: &[u8]) -> Vec<Vec<u64>> {
        let mut totals = vec![0_u64; self.slots.len()];
        for copy in bytes.as_chunks().0.chunks(self.stride as usize) {
            for (total, count) in totals.iter_mut().zip(copy) {
                *total = total.wrapping_add(u64::from_ne_bytes(*count));
            }
        }
        let mut counts =
            Vec::from_iter(functions.iter().map(|it| vec![0_u64; it.counters as usize]));
        for (shares, total) in self.slots.iter().zip(totals) {
            for share in shares {
                let count = &mut counts[share.function as usize][share.counter as usize];
                *count = count.wrapping_add(total.wrapping_mul(share.weight));
            }
        }
        // A count that is the difference of others can be below zero while a kernel runs.
        counts.iter_mut().flatten().for_each(|count| *count = (*count as i64).max(0) as u64);
        counts
    }

    pub fn size(&self) -> u64 {
        u64::from(self.copies) * u64::from(self.stride) * 8
    }
}

impl Regions {
    /// The index, in its file table, of the file that the function is written in.
    pub fn file(&self) -> Result<usize> {
        let mut encoded = Cursor::new("coverage mapping", &self.encoded);
        let _file_count = encoded.uleb128()?;
        Ok(encoded.uleb128()? as usize)
    }
}

impl Record {
    pub fn decode_all(section: &[u8]) -> Result<Vec<Self>> {
        const HEADER_SIZE: u64 = 28;
        let (mut cursor, mut records) = (Cursor::new("coverage record", section), Vec::new());
        while !cursor.rest().is_empty() {
            let mut fields = cursor;
            let (name_hash, size) = (fields.u64()?, fields.u32()?);
            let (function_hash, file_table) = (fields.u64()?, fields.u64()?);
            let regions = Regions { file_table, encoded: fields.take(size)?.to_vec() };
            records.push(Self { name_hash, function_hash, regions });
            cursor.take_padded(HEADER_SIZE + size)?;
        }
        Ok(records)
    }

    pub fn encode(&self) -> Vec<u8> {
        let fields = [
            &self.name_hash.to_le_bytes()[..],
            &(self.regions.encoded.len() as u32).to_le_bytes(),
            &self.function_hash.to_le_bytes(),
            &self.regions.file_table.to_le_bytes(),
            &self.regions.encoded,
        ];
        fields.concat()
    }

    /// Whether it stands for a function that clang mapped but never emitted.
    pub fn is_unused(&self) -> bool {
        let counts = |it: &Region| matches!(it.kind, Kind::Code(counter) if !counter.is_zero());
        let has_no_counter = |mapping: Mapping| !mapping.regions().any(counts);
        self.function_hash == 0 && Mapping::decode(&self.regions.encoded).is_ok_and(has_no_counter)
    }
}

impl FileTable {
    const HEADER_SIZE: usize = 16;
    const WHAT: &str = "coverage file table";

    /// The tables of a `__llvm_covmap` section.
    pub fn decode_all(section: &[u8]) -> Result<Vec<Self>> {
        let (mut cursor, mut tables) = (Cursor::new(Self::WHAT, section), Vec::new());
        while !cursor.rest().is_empty() {
            let size = Self::HEADER_SIZE as u64 + cursor.at(4)?.u32()?;
            tables.push(Self(cursor.take_padded(size)?.to_vec()));
        }
        Ok(tables)
    }

    fn contents(&self) -> Result<&[u8]> {
        let table = Cursor::new(Self::WHAT, &self.0);
        table.at(Self::HEADER_SIZE as u64)?.take(table.at(4)?.u32()?)
    }

    /// What [`Regions::file_table`] knows it by.
    pub fn hash(&self) -> Result<u64> {
        self.contents().map(hash)
    }

    /// A table of the same version with other [names](Self::names).
    pub fn with_names(&self, names: &[Name]) -> Self {
        let number = |number: usize| {
            let mut bytes = Vec::new();
            leb128::write::unsigned(&mut bytes, number as u64).expect("a vector takes every write");
            bytes
        };
        let entry = |name: &Name| [&number(name.as_bytes().len()), name.as_bytes()].concat();
        let list: Vec<_> = names.iter().flat_map(entry).collect();
        let contents = [number(names.len()), number(list.len()), number(0), list].concat();
        let mut header = self.0.clone();
        header.resize(Self::HEADER_SIZE, 0);
        header[4..8].copy_from_slice(&(contents.len() as u32).to_le_bytes());
        Self([header, contents].concat())
    }

    /// The first name is the directory that the others are relative to.
    pub fn names(&self) -> Result<Vec<Name>> {
        let mut table = Cursor::new(Self::WHAT, self.contents()?);
        let (count, size, packed_size) = (table.uleb128()?, table.uleb128()?, table.uleb128()?);
        let bytes = match packed_size {
            0 => table.take(size)?.to_vec(),
            _ => Packed { method: Method::Zlib, bytes: table.take(packed_size)?, size }.unpack()?,
        };
        let mut names = Cursor::new(Self::WHAT, &bytes);
        let mut next = || {
            let length = names.uleb128()?;
            Ok(names.take(length)?.into())
        };
        (0..count).map(|_| next()).collect()
    }
}

impl From<(u32, u32, u64)> for Share {
    fn from((function, counter, weight): (u32, u32, u64)) -> Self {
        Self { function, counter, weight }
    }
}

impl From<Share> for (u32, u32, u64) {
    fn from(share: Share) -> Self {
        (share.function, share.counter, share.weight)
    }
}
