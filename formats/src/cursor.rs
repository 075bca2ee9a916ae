//! Bounds-checked reads of little-endian fields.

use crate::{Error, Result};

/// Bytes that know what to call themselves when a read runs off their end.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    what: &'static str,
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub fn new(what: &'static str, rest: &'a [u8]) -> Self {
        Self { what, rest }
    }

    pub fn rest(self) -> &'a [u8] {
        self.rest
    }

    /// A cursor `offset` bytes further on.
    pub fn at(mut self, offset: u64) -> Result<Self> {
        self.take(offset)?;
        Ok(self)
    }

    pub fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        let taken = self.rest.split_off(..count);
        taken.ok_or(Error::Truncated(self.what))
    }

    /// Also passes what pads them to a multiple of eight, which the last in a section may lack.
    pub fn take_padded(&mut self, count: u64) -> Result<&'a [u8]> {
        let taken = self.take(count)?;
        self.take((count.wrapping_neg() % 8).min(self.rest.len() as u64))?;
        Ok(taken)
    }

    fn unsigned(&mut self, width: u64) -> Result<u64> {
        Ok(little_endian(self.take(width)?))
    }

    pub fn u16(&mut self) -> Result<u64> {
        self.unsigned(2)
    }

    pub fn u32(&mut self) -> Result<u64> {
        self.unsigned(4)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.unsigned(8)
    }

    pub fn uleb128(&mut self) -> Result<u64> {
        leb128::read::unsigned(&mut self.rest).map_err(|error| match error {
            leb128::read::Error::IoError(_) => Error::Truncated(self.what),
            leb128::read::Error::Overflow => Error::corrupt(self.what, error),
        })
    }
}

/// The value of at most eight bytes.
pub fn little_endian(bytes: &[u8]) -> u64 {
    let shift_in = |value, &byte| value << 8 | u64::from(byte);
    bytes.iter().rev().fold(0, shift_in)
}
