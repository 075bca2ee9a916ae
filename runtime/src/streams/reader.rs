//! One of the threads that take records out of the rings, to the tool and to the trace.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use devshadow_formats::trace::{Entry, Loss, Records};

use crate::channel::{Channel, Ring};
use crate::sinks::trace;
use crate::state;
use crate::state::streams::{Opening, Progress, ReaderPool, Source};
use crate::sys::callback::{BatchInfo, Callback};
use crate::sys::error::warn;
use crate::sys::process;
use crate::sys::thread::ThreadMode;

/// Records go to the trace in chunks of about this size, and whenever the rings are empty.
const CHUNK_BYTES: usize = 1 << 20;
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
/// A GPU writes more slowly to memory that a processor has just looked at. So a reader that has
/// caught up lets the rings fill for a while.
const TIME_TO_FILL: Duration = Duration::from_micros(80);

struct Reader<'a> {
    pool: &'a ReaderPool,
    index: usize,
    /// The request at which the rest was taken from the state.
    request: u64,
    channels: Vec<Arc<Channel>>,
    callbacks: Vec<Callback>,
    sources: BTreeMap<u32, Option<Arc<Source>>>,
    chunk: Records,
}

pub fn run(pool: &ReaderPool, index: usize) {
    let (channels, callbacks, sources, chunk) = Default::default();
    let mut reader = Reader { pool, index, request: 0, channels, callbacks, sources, chunk };
    ThreadMode { reader: Some(index), ..ThreadMode::default() }.run(|| reader.work());
}

impl Reader<'_> {
    fn work(&mut self) {
        let (mut rings, mut busy_at) = (Vec::<(Arc<Channel>, Vec<Ring>)>::new(), Instant::now());
        let (served, mut written_at) = (&self.pool.progress[self.index].served, busy_at);
        while !self.pool.is_dismissed.load(Ordering::Acquire) {
            self.refresh();
            let (request, is_asked) =
                (self.request, self.request != served.load(Ordering::Relaxed));
            if is_asked {
                rings.retain(|(own, _)| self.channels.iter().any(|it| Arc::ptr_eq(it, own)));
                for channel in &self.channels {
                    if !rings.iter().any(|(own, _)| Arc::ptr_eq(own, channel)) {
                        rings.push((channel.clone(), channel.rings_of(self.index)));
                    }
                }
            }
            let (mut is_busy, began) = (false, Instant::now());
            for (channel, rings) in &mut rings {
                rings.iter_mut().for_each(|ring| is_busy |= self.empty(channel, ring, is_asked));
            }
            let now = Instant::now();
            if is_asked || now - written_at > LONGEST_PAUSE {
                self.write();
                written_at = now;
            }
            if is_asked {
                self.tell_of_losses();
                served.store(request, Ordering::Release);
            }
            busy_at = if is_busy { now } else { busy_at };
            match (now - busy_at) / 16 {
                // A sleep would take much longer.
                pause if pause < TIME_TO_FILL => {
                    while began.elapsed() < TIME_TO_FILL {
                        std::thread::yield_now();
                    }
                }
                pause => std::thread::sleep(pause.min(LONGEST_PAUSE)),
            }
        }
    }

    fn refresh(&mut self) {
        let request = self.pool.requests.load(Ordering::Acquire);
        if mem::replace(&mut self.request, request) != request {
            self.sources.clear();
            (self.channels, self.callbacks) = state::with(|state| {
                let channels = state.notes.streams.channels.values().filter_map(Opening::channel);
                (channels.collect(), state.notes.callbacks.clone())
            });
        }
    }

    /// Returns whether there was anything. Unless it `must_finish`, it does not follow close
    /// behind the warps that are writing.
    fn empty(&mut self, channel: &Channel, ring: &mut Ring, must_finish: bool) -> bool {
        let (horizon, mut has_found) = (ring.horizon(channel), false);
        while let Some(number) = ring.next_stream(channel, horizon) {
            // Whatever was told before the kernel's launch is known from here on.
            self.refresh();
            let look_up = || state::with(|state| state.notes.streams.sources.get(&number).cloned());
            let Some(source) = self.sources.entry(number).or_insert_with(look_up) else {
                tell_of_unknown_stream(self.pool, number);
                if ring.skip(channel) { continue } else { break }
            };
            let found = ring.next(channel, source.record_size as u64);
            let (count, launch) =
                (found.records.len() / source.record_size, channel.launch_of(found.tag));
            let batch = BatchInfo {
                records: found.records.as_ptr(),
                count,
                launch,
                ..empty_batch(source, self.index)
            };
            if self.callbacks.iter().any(Callback::is_for_records) {
                delivering(&self.pool.progress[self.index], || {
                    self.callbacks.iter().for_each(|callback| callback.tell_of_records(&batch))
                });
            }
            if self.pool.trace.is_some() {
                self.chunk.push(source.id, launch, count, found.records);
            }
            self.beat(self.index);
            let has_caught_up = found.is_latest;
            ring.release(channel, found);
            if self.chunk.size() >= CHUNK_BYTES {
                self.write();
            }
            has_found = true;
            if has_caught_up && !must_finish {
                break;
            }
        }
        has_found
    }

    fn beat(&self, reader: usize) {
        self.channels.iter().for_each(|channel| channel.beat(reader));
        self.pool.progress[reader].batches.fetch_add(1, Ordering::Relaxed);
    }

    fn write(&mut self) {
        let Some(trace) = &self.pool.trace else { return };
        if self.chunk.size() > 0 || trace.has_waiting.load(Ordering::Acquire) {
            delivering(&self.pool.progress[self.index], || {
                self.chunk.take(trace.writer, |chunk| trace::write(trace, chunk))
            });
            // The others may be waiting their turn at a slow file, and are not stuck.
            (0..self.pool.size).for_each(|reader| self.beat(reader));
        }
    }

    fn tell_of_losses(&self) {
        if self.index == 0 {
            for (source, lost) in state::with(|state| mem::take(&mut state.notes.streams.losses)) {
                let batch = BatchInfo { lost, ..empty_batch(&source, self.index) };
                self.callbacks.iter().for_each(|callback| callback.tell_of_records(&batch));
            }
        }
    }
}

fn delivering(progress: &Progress, deliver: impl FnOnce()) {
    progress.delivering_since.store(process::uptime().as_nanos() as u64, Ordering::Relaxed);
    deliver();
    progress.delivering_since.store(0, Ordering::Relaxed);
}

/// The records may be any stream's, so the trace doubts them all.
fn tell_of_unknown_stream(pool: &ReaderPool, number: u32) {
    static HAS_TOLD: AtomicBool = AtomicBool::new(false);
    if HAS_TOLD.swap(true, Ordering::Relaxed) {
        return;
    }
    let why = format!(
        "some name stream {number}, which does not exist; a kernel may have written out of bounds"
    );
    warn(format_args!("records are lost: {why}"));
    let ids = |state: &mut state::State| {
        Vec::from_iter(state.notes.streams.sources.values().map(|it| it.id))
    };
    for stream in state::with(ids) {
        pool.note(|| Entry::Lost(Loss { stream, count: None, why: why.clone() }));
    }
}

fn empty_batch(source: &Source, reader: usize) -> BatchInfo {
    BatchInfo {
        stream: source.name.as_ptr(),
        unit: source.unit.as_ptr(),
        records: std::ptr::null(),
        count: 0,
        record_size: source.record_size,
        launch: 0,
        lost: 0,
        device: source.device,
        reader: reader as i32,
    }
}
