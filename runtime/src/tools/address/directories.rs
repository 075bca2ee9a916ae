//! Each context's directory on the device.
//!
//! A change that belongs to a stream is queued in it at once, so a kernel sees what holds at its own
//! place in the stream. Any other change waits for the next launch, and is done before that starts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use devshadow_formats::bounds::{Entry, NULL_PAGE};
use devshadow_formats::manifest::Language;

use super::tree::{CHUNK_ENTRIES, Slot, Tree};
use crate::gpu::{self, Context};
use crate::reach::route;
use crate::sys::Address;
use crate::sys::error::Result;
use crate::sys::gpu::{Calls, Driver, RawContext, Stream};
use crate::sys::lock::Lock;

/// CUDA queues a copy of up to 64 KiB from pageable memory without waiting for the stream.
const LONGEST_COPY: usize = (64 << 10) / Entry::SIZE;

#[derive(Default)]
struct Directory {
    tree: Tree,
    /// None until the context has a launch.
    chunks: Vec<Address>,
    /// What CUDA knew the context by when it got the chunks.
    identity: Option<u64>,
}

/// Unlike the library's own lock, this is held across GPU calls, so that changes keep their order.
static ALL: Lock<BTreeMap<Context, Directory>> = Lock::new(BTreeMap::new());
static HAS_CHANGES: AtomicBool = AtomicBool::new(false);

/// The one stream that has had launches and changes so far.
static ONLY_STREAM: AtomicUsize = AtomicUsize::new(NONE);
const NONE: usize = usize::MAX;
const SEVERAL: usize = NONE - 1;

fn note_stream(stream: Stream) {
    let new = if stream.is_per_thread() { SEVERAL } else { stream.handle() };
    let after =
        |old| (old != new && old != SEVERAL).then_some(if old == NONE { new } else { SEVERAL });
    _ = ONLY_STREAM.fetch_update(Ordering::Relaxed, Ordering::Relaxed, after);
}

/// Whether a kernel may have run before a change that the program made earlier.
pub fn may_lag() -> bool {
    ONLY_STREAM.load(Ordering::Relaxed) == SEVERAL
}

/// Returns the root's address. The context is current.
pub fn open(gpu: &dyn Calls, context: Context) -> Result<Address> {
    ALL.with(|all| {
        let directory = all.entry(context).or_default();
        if directory.chunks.is_empty() {
            directory.tree.set(0..NULL_PAGE, Entry::block(0, 0, false));
            directory.grow(gpu)?;
            directory.identity = current_identity(gpu);
        }
        directory.write_now(gpu).map(|()| directory.chunks.first().copied().unwrap_or(0))
    })
}

pub fn set(context: Context, range: Range<Address>, entry: Entry, stream: Option<Stream>) {
    ALL.with(|all| {
        let directory = all.entry(context).or_default();
        let Some(stream) = stream.filter(|_| !directory.chunks.is_empty()) else {
            HAS_CHANGES.store(true, Ordering::Release);
            return directory.tree.set(range, entry);
        };
        note_stream(stream);
        log_failure(in_context(context, stream, |gpu| {
            let earlier = directory.write_now(gpu);
            directory.tree.set(range, entry);
            earlier.and(directory.queue(gpu, stream))
        }));
    });
}

pub fn before_launch(stream: Stream) {
    note_stream(stream);
    if !HAS_CHANGES.load(Ordering::Acquire) {
        return;
    }
    ALL.with(|all| {
        for (&context, directory) in all {
            if !directory.chunks.is_empty() && !directory.tree.changes.is_empty() {
                log_failure(in_context(context, Stream::DEFAULT, |gpu| directory.write_now(gpu)));
            }
        }
        // Only now, so that another thread's launch waits for these changes too.
        HAS_CHANGES.store(false, Ordering::Release);
    });
}

/// Its memory has gone with it.
pub fn end_context(context: Context) {
    ALL.with(|all| all.remove(&context));
}

pub fn in_context<T: Send>(
    context: Context,
    stream: Stream,
    work: impl FnOnce(&dyn Calls) -> Result<T> + Send,
) -> Result<T> {
    route::without_unit(context.language, |gpu| gpu::within(gpu, context, stream, || work(gpu)))
}

/// The program's own next call fails too. An entry that is out of date makes no false report.
fn log_failure(outcome: Result) {
    _ = outcome.inspect_err(|error| log::debug!("cannot update the directory of blocks: {error}"));
}

fn current_identity(gpu: &dyn Calls) -> Option<u64> {
    Driver::known().filter(|_| gpu.language() == Language::Cuda)?.identity(RawContext::CURRENT).ok()
}

impl Directory {
    /// A kernel may meet a table before its entries, so a new chunk must hold no wild link.
    fn grow(&mut self, gpu: &dyn Calls) -> Result {
        const SIZE: usize = CHUNK_ENTRIES * Entry::SIZE;
        let chunk = gpu.allocate(SIZE)?;
        gpu::aside(gpu, |stream| gpu::zero(gpu, chunk, SIZE, stream))?;
        self.chunks.push(chunk);
        Ok(())
    }

    fn write_now(&mut self, gpu: &dyn Calls) -> Result {
        if self.tree.changes.is_empty() {
            return Ok(());
        }
        gpu::aside(gpu, |stream| self.queue(gpu, stream).and(gpu.wait_for(stream)))
    }

    /// A table for which there is no memory is left out, and nothing is known of its addresses.
    fn queue(&mut self, gpu: &dyn Calls, stream: Stream) -> Result {
        if current_identity(gpu) != self.identity {
            // A reset that no hook saw has taken the chunks, and their addresses may be the program's by now.
            *self = Self::default();
            return Ok(());
        }
        while self.chunks.len() < self.tree.chunks() && self.grow(gpu).is_ok() {}
        let changes = Vec::from_iter(std::mem::take(&mut self.tree.changes));
        let address = |number: usize| {
            Some(self.chunks.get(number / CHUNK_ENTRIES)? + number % CHUNK_ENTRIES * Entry::SIZE)
        };
        let entry = |&(_, slot): &(usize, Slot)| match slot {
            Slot::Entry(entry) => entry.0,
            Slot::Table(first) => address(first).map_or(Entry::UNKNOWN, Entry::table).0,
        };
        let runs = changes.chunk_by(|one, next| one.0 + 1 == next.0 && next.0 % CHUNK_ENTRIES != 0);
        // From the end, so that tables come before the root.
        for run in Vec::from_iter(runs.flat_map(|it| it.chunks(LONGEST_COPY))).into_iter().rev() {
            let (Some(to), entries) = (address(run[0].0), Vec::from_iter(run.iter().map(entry)))
            else {
                continue;
            };
            // The GPU runtime has read pageable memory when the call returns.
            gpu.start_copy(to, entries.as_ptr() as Address, entries.len() * Entry::SIZE, stream)?;
        }
        Ok(())
    }
}
