//! What is remembered of streams, their readers and the readings after launches.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Instant, SystemTime};

use devshadow_formats::trace::{Launch, Writer};

use super::Unit;
use crate::channel::{Channel, MOST_READERS};
use crate::gpu::{Context, Mapped};
use crate::lifecycle::UnitId;
use crate::sys::Address;
use crate::sys::lock::Lock;
use crate::sys::thread::Helper;

pub struct StreamNotes {
    pub channels: BTreeMap<Context, Opening>,
    /// By the unit and the index of its control variable.
    pub connections: BTreeMap<(UnitId, Context, usize), Connection>,
    /// By the number that descriptors give. Those of unloaded units stay until the number is needed.
    pub sources: BTreeMap<u32, Arc<Source>>,
    pub sources_made: u32,
    /// For the first reader to tell the tool.
    pub losses: Vec<(Arc<Source>, u64)>,
    pub pool: Option<Arc<ReaderPool>>,
    pub readers: Vec<Helper<()>>,
}

#[derive(Clone)]
pub enum Opening {
    UnderWay,
    Open(Arc<Channel>),
    Failed,
}

#[derive(Clone)]
pub struct Connection {
    pub source: Arc<Source>,
    /// What the control variable is known to hold: a channel's address, or zero.
    pub channel: Option<Address>,
    /// How many of its lost records have been told of.
    pub lost: u64,
}

/// One unit's stream in one context.
pub struct Source {
    /// In the trace.
    pub id: u32,
    /// In descriptors.
    pub number: u32,
    pub name: CString,
    pub unit: CString,
    pub device: i32,
    pub record_size: usize,
}

/// What the readers share with other threads.
pub struct ReaderPool {
    pub size: usize,
    /// Rises when the readers are to look at the state again, and then deliver all that there is.
    pub requests: AtomicU64,
    pub progress: [Progress; MOST_READERS],
    pub is_dismissed: AtomicBool,
    pub trace: Option<Trace>,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Progress {
    /// The latest request that the reader has carried out.
    pub served: AtomicU64,
    pub batches: AtomicU64,
    /// Since when it has been in a callback or a write, in nanoseconds of `process::uptime`; or zero.
    pub delivering_since: AtomicU64,
    /// Its thread has ended, or never started.
    pub is_gone: AtomicBool,
}

pub struct Trace {
    pub path: PathBuf,
    pub run: u64,
    pub began: SystemTime,
    pub writer: Writer,
    /// Chunks for a reader to write before any further records. No other thread waits for the file.
    pub waiting: Lock<Vec<u8>>,
    pub has_waiting: AtomicBool,
    pub file: Lock<TraceFile>,
    pub has_failed: AtomicBool,
}

pub enum TraceFile {
    Unopened,
    /// With where our last write ended, if others may add to it too.
    Open(File, Option<u64>),
    Failed,
}

pub struct LaunchReadings {
    /// With how much of each is taken.
    pub blocks: Vec<(Arc<Block>, usize)>,
    pub pending: Vec<PendingReading>,
    pub written_at: Option<Instant>,
    /// The units whose labels are in the dump.
    pub labelled: BTreeSet<UnitId>,
}

/// Memory that readings are copied to in stream order.
pub struct Block {
    pub context: Context,
    /// How often the context's variables had gone back to their first values.
    pub life: u32,
    pub host: Mapped,
    /// As much device memory, through which pinned variables go.
    pub detour: Option<Address>,
}

pub struct PendingReading {
    pub launch: Launch,
    pub unit: Arc<Unit>,
    pub block: Arc<Block>,
    /// A word that becomes nonzero, and then the values.
    pub offset: usize,
}

impl StreamNotes {
    pub const fn new() -> Self {
        Self {
            channels: BTreeMap::new(),
            connections: BTreeMap::new(),
            sources: BTreeMap::new(),
            sources_made: 0,
            losses: Vec::new(),
            pool: None,
            readers: Vec::new(),
        }
    }

    pub fn channel(&self, context: Context) -> Option<Arc<Channel>> {
        self.channels.get(&context)?.channel()
    }
}

impl Opening {
    pub fn channel(&self) -> Option<Arc<Channel>> {
        if let Self::Open(channel) = self { Some(channel.clone()) } else { None }
    }
}

impl LaunchReadings {
    pub const fn new() -> Self {
        Self {
            blocks: Vec::new(),
            pending: Vec::new(),
            written_at: None,
            labelled: BTreeSet::new(),
        }
    }
}
