//! Starting the readers, asking things of them, and stopping them.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use devshadow_formats::trace::Entry;

use super::reader;
use crate::gpu;
use crate::sinks::trace;
use crate::state::streams::Crew;
use crate::state::{self, settings};
use crate::sys::error::{Error, Result, Status, warn};
use crate::sys::thread::{self, Helper};

pub fn running() -> Option<Arc<Crew>> {
    state::with(|state| state.notes.streams.crew.clone())
}

pub fn start() -> Arc<Crew> {
    running().unwrap_or_else(|| {
        let new = Arc::new(Crew {
            size: settings::readers(),
            requests: 1.into(),
            progress: Default::default(),
            is_dismissed: false.into(),
            trace: trace::begin(),
        });
        let crew = state::with(|state| state.notes.streams.crew.get_or_insert(new.clone()).clone());
        for index in (0..crew.size).filter(|_| Arc::ptr_eq(&crew, &new)) {
            let crew = crew.clone();
            match Helper::start(move || reader::run(&crew, index)) {
                Some(reader) => state::with(|state| state.notes.streams.readers.push(reader)),
                None => warn("cannot start a thread to read streams; set DEVSHADOW_READERS lower"),
            }
        }
        crew
    })
}

impl Crew {
    /// Has the readers look at the state again before they deliver anything more.
    pub fn tell(&self) -> u64 {
        self.requests.fetch_add(1, Ordering::AcqRel) + 1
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
        let others = others.filter(|(index, _)| thread::errand().reader != Some(*index));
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
    let (crew, readers) = state::with(|state| {
        (state.notes.streams.crew.take(), mem::take(&mut state.notes.streams.readers))
    });
    crew.inspect(|crew| crew.is_dismissed.store(true, Ordering::Release));
    readers.into_iter().for_each(|reader| _ = reader.join(None));
}
