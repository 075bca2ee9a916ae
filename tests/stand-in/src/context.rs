//! A context's memory, streams and captures.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use crate::status::*;

thread_local! {
    pub static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) };
}

const DEFAULT_STREAM: usize = 0;

#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: usize,
    pub blocks: u32,
    pub threads: u32,
}

/// Each variable's address and bytes.
pub type Values = Vec<(usize, Vec<u8>)>;

#[derive(Default)]
pub struct Context {
    pub id: u64,
    pub device: i32,
    pub faulted: bool,
    /// In bytes.
    pub stack_limit: usize,
    pub allocations: BTreeMap<usize, Vec<u64>>,
    pub pinned: BTreeSet<usize>,
    /// Whether each stream that the program made waits for the default one.
    pub streams: BTreeMap<usize, bool>,
    /// Oldest first: a stream, an image that it has launched since its last wait, and what that held before.
    pub pending: Vec<(usize, usize, Values)>,
    pub endless: BTreeSet<usize>,
    /// What each has recorded; nothing once it is invalidated.
    pub captures: BTreeMap<usize, Option<Vec<Launch>>>,
}

impl Context {
    /// The default streams are all taken for one.
    pub fn stream(&self, handle: usize) -> Outcome<usize> {
        match handle {
            0..=2 => Ok(DEFAULT_STREAM),
            _ => self.streams.contains_key(&handle).then_some(handle).ok_or(INVALID_HANDLE),
        }
    }

    fn follows(&self, stream: usize, other: usize) -> bool {
        let blocks = |it| self.streams.get(&it) == Some(&true);
        stream == other
            || stream == DEFAULT_STREAM && blocks(other)
            || other == DEFAULT_STREAM && blocks(stream)
    }

    pub fn capture_status(&self, stream: usize) -> Outcome<bool> {
        let stream = self.stream(stream)?;
        match self.captures.keys().any(|&other| self.follows(stream, other)) {
            true if stream == DEFAULT_STREAM => Err(DEPENDS_ON_CAPTURE),
            is_captured => Ok(is_captured),
        }
    }

    fn break_captures(&mut self) -> Outcome {
        self.captures.values_mut().for_each(|capture| *capture = None);
        if self.captures.is_empty() { Ok(()) } else { Err(ILLEGAL_IN_CAPTURE) }
    }

    /// For a call that only a thread in the relaxed mode may make while there is a capture.
    pub fn unsafe_in_capture(&mut self) -> Outcome<&mut Self> {
        const RELAXED: i32 = 2;
        if CAPTURE_MODE.get() != RELAXED {
            self.break_captures()?;
        }
        Ok(self)
    }

    pub fn wait_for(&mut self, stream: usize) -> Outcome {
        if self.capture_status(stream) != Ok(false) {
            self.stream(stream)?;
            self.break_captures()?;
        }
        let stream = self.unsafe_in_capture()?.stream(stream)?;
        if self.endless.iter().any(|&other| self.follows(stream, other)) {
            return Err(WAITS_FOR_EVER);
        }
        let pending = std::mem::take(&mut self.pending).into_iter();
        self.pending = pending.filter(|(other, ..)| !self.follows(stream, *other)).collect();
        Ok(())
    }

    /// Returns false if that would be for ever.
    pub fn finish_all(&mut self) -> Outcome<bool> {
        self.break_captures()?;
        self.pending.clear();
        Ok(self.endless.is_empty())
    }

    pub fn wait_for_all(&mut self) -> Outcome {
        self.finish_all()?.then_some(()).ok_or(WAITS_FOR_EVER)
    }

    /// Where a copy from `address` finds its bytes: a kernel that was not waited for has not run.
    pub fn as_seen(&self, address: usize) -> usize {
        let mut before = self.pending.iter().flat_map(|(.., values)| values);
        let found = before.find(|(start, bytes)| (*start..start + bytes.len()).contains(&address));
        found.map_or(address, |(start, bytes)| bytes.as_ptr() as usize + address - start)
    }
}
