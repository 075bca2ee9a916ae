//! A trace: the records of a run's streams, and the launches that made them.
//!
//! After its header it is a series of chunks, each with a kind, a size and the process that wrote
//! it. A chunk refers only to earlier ones, so any cut leaves all that is before it readable.

mod read;
mod write;

use serde::{Deserialize, Serialize};

pub use self::read::{Batch, Batches, Chunk, Reader};
pub use self::write::{Records, chunk, end, header, run_of};
use crate::Name;
use crate::annotation::Stream;

pub const VERSION: u32 = 1;
pub const MAGIC: &[u8; 8] = b"DEVTRACE";

/// The magic, then the version and a hash of the run's name as `u64`.
pub const HEADER_SIZE: usize = 24;
/// The kind and the size of what follows as `u32`, then the writer as `u64`.
pub const CHUNK_START: usize = 16;
/// In a chunk of records: the stream and the count as `u32`, then the launch as `u64`.
const BATCH_START: usize = 16;

const RECORDS: u32 = 1;
/// Holds an [`Entry`] as JSON.
const ENTRY: u32 = 2;
/// Its writer has nothing more to add. A writer whose last chunk is any other was cut off.
const END: u32 = 3;

/// Tells the processes that share a trace apart. Each numbers its own streams and launches.
pub type Writer = u64;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Process(crate::process::Process),
    Stream(Source),
    Launch(Launch),
    Lost(Loss),
}

/// One unit's stream on one device.
#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    pub id: u32,
    pub unit: Name,
    pub device: i32,
    #[serde(flatten)]
    pub stream: Stream,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// From one, in the order of the process's calls.
    pub number: u64,
    /// Nothing for a graph, and where the GPU runtime cannot tell.
    pub kernel: Option<Name>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub device: i32,
    /// It launched a whole graph.
    pub replay: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Loss {
    pub stream: u32,
    /// Nothing if the number was lost too.
    pub count: Option<u64>,
    pub why: String,
}

impl Launch {
    /// Its kernel as a person knows it.
    pub fn title(&self) -> String {
        match &self.kernel {
            Some(kernel) => kernel.readable(),
            None if self.replay => "(graph)".into(),
            None => String::new(),
        }
    }
}

/// The size of the chunk that has this start, with that start.
pub fn chunk_size(start: &[u8; CHUNK_START]) -> u64 {
    CHUNK_START as u64 + crate::cursor::little_endian(&start[4..8])
}
