//! Starting the readers, asking things of them, and stopping them.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use devshadow_formats::trace::Entry;

use super::reader;
use crate::channel::Channel;
use crate::gpu;
use crate::sinks::trace;
use crate::state::streams::{Opening, ReaderPool};
use crate::state::{self, settings};
use crate::sys::error::{Error, Result, Status, warn};
use crate::sys::thread::{self, Helper};
use crate::sys::{contained, process};

pub fn running() -> Option<Arc<ReaderPool>> {
    state::with(|state| state.notes.streams.pool.clone())
}

pub fn start() -> Arc<ReaderPool> {
    running().unwrap_or_else(|| {
        let new = Arc::new(ReaderPool {
            size: settings::readers(),
            requests: 1.into(),
            progress: Default::default(),
            is_dismissed: false.into(),
            trace: trace::begin(),
        });
        let pool = state::with(|state| state.notes.streams.pool.get_or_insert(new.clone()).clone());
        for index in (0..pool.size).filter(|_| Arc::ptr_eq(&pool, &new)) {
            let own = pool.clone();
            let read = move || {
                contained(|| reader::run(&own, index)).unwrap_or_else(|| own.abandon(index))
            };
            match Helper::start(read) {
                Some(reader) => state::with(|state| state.notes.streams.readers.push(reader)),
                None => {
                    warn("cannot start a thread to read streams; set DEVSHADOW_READERS lower");
                    pool.abandon(index);
                }
            }
        }
        pool
    })
}

impl ReaderPool {
    /// Has the readers look at the state again before they deliver anything more.
    pub fn tell(&self) -> u64 {
        self.requests.fetch_add(1, Ordering::AcqRel) + 1
    }

    /// From here on, nothing waits for this reader.
    fn abandon(&self, reader: usize) {
        self.progress[reader].is_gone.store(true, Ordering::SeqCst);
        let channels = state::with(|state| state.notes.streams.channels.clone());
        channels
            .values()
            .filter_map(Opening::channel)
            .for_each(|it| self.tell_of_gone_readers(&it));
    }

    pub fn tell_of_gone_readers(&self, channel: &Channel) {
        let gone = (0..self.size).filter(|&it| self.progress[it].is_gone.load(Ordering::SeqCst));
        gone.for_each(|reader| channel.abandon(reader));
    }

    /// Whether a callback or the trace's file is keeping a reader, and so perhaps a kernel, waiting.
    pub fn is_held_up(&self) -> bool {
        const USUAL_DELIVERY: Duration = Duration::from_millis(50);
        let is_long =
            |since| since != 0 && Duration::from_nanos(since) + USUAL_DELIVERY < process::uptime();
        let mut readers = self.progress.iter().filter(|it| !it.is_gone.load(Ordering::Relaxed));
        readers.any(|it| is_long(it.delivering_since.load(Ordering::Relaxed)))
    }

    /// Does nothing without a trace.
    pub fn note(&self, entry: impl FnOnce() -> Entry) {
        if let Some(trace) = &self.trace {
            trace::note(trace, &entry());
        }
    }

    /// Waits until all that kernels have appended so far is delivered, for as long as that goes on.
    pub fn drain(&self) -> Result {
        let request = self.tell();
        let others = self.progress[..self.size].iter().enumerate();
        let others = others.filter(|(index, it)| {
            thread::mode().reader != Some(*index) && !it.is_gone.load(Ordering::Relaxed)
        });
        let behind =
            || others.clone().filter(|(_, it)| it.served.load(Ordering::Acquire) < request);
        let work_done =
            || behind().map(|(_, it)| it.batches.load(Ordering::Relaxed)).collect::<Vec<_>>();
        let (mut seen, mut since, patience) =
            (work_done(), Instant::now(), settings::patience_with_readers());
        gpu::poll(Duration::MAX, || {
            if mem::replace(&mut seen, work_done()) != seen {
                since = Instant::now();
            }
            seen.is_empty() || since.elapsed() > patience
        });
        if seen.is_empty() {
            return Ok(());
        }
        let why = "some records are not delivered: a callback or the trace's file has taken none for too long; DEVSHADOW_TIMEOUT sets how many seconds to wait";
        Err(Error::new(Status::Gpu, why))
    }

    /// Marks the trace as whole, until there is another launch.
    pub fn conclude(&self) -> Result {
        let Some(trace) = &self.trace else { return Ok(()) };
        self.drain()?;
        trace::note_end(trace);
        self.drain()
    }
}

/// For a copy of the library that is about to be unloaded. Its code must outlast the readers.
pub fn dismiss() {
    let (pool, readers) = state::with(|state| {
        (state.notes.streams.pool.take(), mem::take(&mut state.notes.streams.readers))
    });
    pool.inspect(|pool| pool.is_dismissed.store(true, Ordering::Release));
    readers.into_iter().for_each(|reader| _ = reader.join(None));
}
