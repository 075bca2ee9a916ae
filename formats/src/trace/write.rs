//! A trace's parts as bytes.

use super::*;
use crate::cursor::little_endian;

pub fn header(run: u64) -> Vec<u8> {
    [*MAGIC, u64::from(VERSION).to_le_bytes(), run.to_le_bytes()].concat()
}

/// Nothing unless it is a header of this version.
pub fn run_of(header: &[u8; HEADER_SIZE]) -> Option<u64> {
    let run = little_endian(&header[16..]);
    (self::header(run) == header).then_some(run)
}

fn start(first: u32, second: usize, third: u64) -> [u8; 16] {
    (u128::from(first) | (second as u128) << 32 | u128::from(third) << 64).to_le_bytes()
}

pub fn chunk(writer: Writer, entry: &Entry) -> Vec<u8> {
    let json = serde_json::to_vec(entry).expect("it has only string keys");
    [&start(ENTRY, json.len(), writer)[..], &json].concat()
}

pub fn end(writer: Writer) -> Vec<u8> {
    start(END, 0, writer).into()
}

/// A chunk of records that is being filled.
#[derive(Default)]
pub struct Records(Vec<u8>);

impl Records {
    /// `launch` is zero if it is not known.
    pub fn push(&mut self, stream: u32, launch: u64, count: usize, records: &[u8]) {
        if self.0.is_empty() {
            self.0.resize(CHUNK_START, 0);
        }
        self.0.extend(start(stream, count, launch));
        self.0.extend_from_slice(records);
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Gives `write` the chunk, or no bytes if it has no records, and starts again.
    pub fn take<T>(&mut self, writer: Writer, write: impl FnOnce(&[u8]) -> T) -> T {
        if let Some((head, batches)) = self.0.split_first_chunk_mut() {
            *head = start(RECORDS, batches.len(), writer);
        }
        let outcome = write(&self.0);
        self.0.clear();
        outcome
    }
}
