//! What kernels and the run-time library share for `--sanitize=address`.
//!
//! A context's *directory* says which *block* of memory an address belongs to. It is a radix tree in
//! device memory. The root has an [`Entry`] for each 2 MiB page, modulo its length. An entry that several
//! blocks share leads to a table of [`TABLE_ENTRIES`], down to one for every 8 bytes.
//!
//! Far-apart pages share an entry, and a kernel may meet a table that is being reused. So an entry
//! that does not fit the address means that nothing is known.

use crate::Name;
use crate::finding::{OPERAND_WORDS, Site};

/// The tool's name, and that of its one check.
pub const TOOL: &str = "address";

/// The role of the variable that holds the root's address, or zero.
pub const DIRECTORY_ROLE: &str = "directory";

pub const PAGE_BITS: u32 = 21;
pub const ROOT_ENTRIES: usize = 1 << 18;
pub const TABLE_BITS: u32 = 6;
pub const TABLE_ENTRIES: usize = 1 << TABLE_BITS;
/// The bytes of an entry in the deepest table.
pub const GRANULE: usize = 8;

/// A block's entries end less than this far past it.
pub const MOST_SLACK: usize = 1024;

/// An access this near to address zero is through a null pointer, whatever it comes from.
pub const NULL_PAGE: usize = 4096;

/// A block's start and the complement of its size. So all zeros is a block that holds every address.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry(pub [u64; 2]);

impl Entry {
    pub const SIZE: usize = 16;
    pub const UNKNOWN: Self = Self([0; 2]);
    /// In the first word, whose other bits are then a table's address.
    pub const IS_TABLE: u64 = 1 << 63;
    /// In the first word. It moves the block away from every address, so no access fits.
    pub const IS_FREED: u64 = 1 << 62;

    pub fn block(start: usize, size: usize, is_freed: bool) -> Self {
        Self([start as u64 | if is_freed { Self::IS_FREED } else { 0 }, !(size as u64)])
    }

    pub fn table(address: usize) -> Self {
        Self([address as u64 | Self::IS_TABLE, 0])
    }
}

/// In the last operand: the object is a variable, and the directory has no say.
pub const IS_VARIABLE: u64 = 1 << 63;

/// The second operand has the access's alignment above this many bits of its length.
pub const LENGTH_BITS: u32 = 56;

/// The operands of a finding. A variable's addresses may count from its own start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub address: u64,
    pub length: u64,
    pub alignment: u64,
    /// Of the object that the access was meant for.
    pub start: u64,
    pub size: u64,
    pub is_freed: bool,
    pub is_variable: bool,
}

impl Fault {
    pub fn of([address, access, start, size]: [u64; OPERAND_WORDS]) -> Self {
        let is_variable = size & IS_VARIABLE != 0;
        let freed = if is_variable { 0 } else { start & Entry::IS_FREED };
        Self {
            address,
            length: access & ((1 << LENGTH_BITS) - 1),
            alignment: access >> LENGTH_BITS,
            start: start & !freed,
            size: size & !IS_VARIABLE,
            is_freed: freed != 0,
            is_variable,
        }
    }

    pub fn offset(&self) -> i64 {
        self.address.wrapping_sub(self.start) as i64
    }

    pub fn is_inside(&self) -> bool {
        u64::try_from(self.offset()).is_ok_and(|it| it.saturating_add(self.length) <= self.size)
    }
}

/// The details of a site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    /// Such as `read`.
    pub verb: Name,
    /// Such as ``shared variable `tile` ``, if the compiler knows it.
    pub variable: Name,
}

impl Access {
    pub fn details(&self) -> Vec<Vec<u8>> {
        [&self.verb, &self.variable].map(|it| it.as_bytes().to_vec()).into()
    }

    pub fn of(site: &Site) -> Self {
        let detail = |index: usize| site.details.get(index).map_or(&[][..], |it| it).into();
        Self { verb: detail(0), variable: detail(1) }
    }
}
