//! `DEVSHADOW_TRACE`: adding chunks to a file that other processes may add to as well.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;
use std::{env, mem};

use devshadow_formats::environment;
use devshadow_formats::hash;
use devshadow_formats::trace::{self, CHUNK_START, Entry, HEADER_SIZE};

use super::open::{self, Destination};
use super::path;
use super::run::{self, Run};
use crate::state::streams::{Trace, TraceFile};
use crate::state::{self, settings};
use crate::sys::error::warn;
use crate::sys::lock::Lock;
use crate::sys::signals;

/// Nothing unless one is asked for. Its file is opened at the first write.
pub fn begin() -> Option<Trace> {
    let (pattern, notes) =
        settings::trace_pattern().zip(state::with(|state| state.notes.dump.clone()))?;
    let process = run::this_process();
    let Run { name, began } = Run::of(environment::TRACE_VARIABLE, &process, notes.loaded_at);
    let writer = hash(format!("{process:?} {:?}", notes.loaded_at));
    Some(Trace {
        path: notes.folder.join(path::expand(&pattern, &process, |name| env::var_os(name))),
        run: hash(name),
        began,
        writer,
        waiting: Lock::new(trace::chunk(writer, &Entry::Process(process))),
        has_waiting: true.into(),
        file: Lock::new(TraceFile::Unopened),
        has_failed: false.into(),
    })
}

/// It will be in the file before any records that come after this call.
pub fn note(trace: &Trace, entry: &Entry) {
    queue(trace, &trace::chunk(trace.writer, entry));
}

pub fn note_end(trace: &Trace) {
    queue(trace, &trace::end(trace.writer));
}

fn queue(trace: &Trace, chunk: &[u8]) {
    if !trace.has_failed.load(Ordering::Relaxed) {
        trace.waiting.with(|waiting| waiting.extend(chunk));
        trace.has_waiting.store(true, Ordering::Release);
    }
}

/// Writes what is waiting, and then `chunk`. Only a reader calls this, since it can block for ever.
pub fn write(trace: &Trace, chunk: &[u8]) {
    trace.file.with(|file| {
        trace.has_waiting.store(false, Ordering::Release);
        let waiting = trace.waiting.with(mem::take);
        if let Err(error) = signals::quietly(|| add(trace, file, [&waiting, chunk])) {
            *file = TraceFile::Failed;
            trace.has_failed.store(true, Ordering::Relaxed);
            warn(format_args!(
                "cannot write the trace to `{}`: {error}; it is cut here",
                trace.path.display()
            ));
        }
    });
}

fn add(trace: &Trace, state: &mut TraceFile, parts: [&[u8]; 2]) -> io::Result<()> {
    if let TraceFile::Unopened = state {
        *state = match open::destination(&trace.path)? {
            Destination::File(path) => TraceFile::Open(open::file(&path)?, Some(0)),
            Destination::Stream(stream) => {
                locked(&stream, || (&stream).write_all(&trace::header(trace.run)))?;
                TraceFile::Open(stream, None)
            }
        };
    }
    let TraceFile::Open(file, own_end) = state else { return Ok(()) };
    let file = &*file;
    locked(file, || {
        let Some(own_end) = own_end else {
            return parts.iter().try_for_each(|part| { file }.write_all(part));
        };
        *own_end = end_of_chunks(trace, file, *own_end)?;
        parts.iter().try_for_each(|part| {
            file.write_all_at(part, *own_end).map(|()| *own_end += part.len() as u64)
        })
    })
}

fn locked(file: &File, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    open::lock(file);
    let outcome = work();
    _ = file.unlock();
    outcome
}

/// Goes past what others have added. A trace of an earlier run is replaced, and so is the part of
/// a chunk that a killed process has left.
fn end_of_chunks(trace: &Trace, file: &File, own_end: u64) -> io::Result<u64> {
    let (found, mut end) = (file.metadata()?, own_end);
    if found.len() < own_end {
        return Err(io::Error::other("another process has replaced it"));
    }
    if own_end == 0 {
        let (mut header, is_recent) =
            ([0; HEADER_SIZE], found.modified().is_ok_and(|it| it >= trace.began));
        let run = file.read_exact_at(&mut header, 0).ok().and_then(|()| trace::run_of(&header));
        end = HEADER_SIZE as u64;
        if !run.is_some_and(|run| run == trace.run || is_recent) {
            return file
                .set_len(0)
                .and_then(|()| file.write_all_at(&trace::header(trace.run), 0))
                .map(|()| end);
        }
    }
    while end < found.len() {
        let mut start = [0; CHUNK_START];
        let size = file.read_exact_at(&mut start, end).map(|()| trace::chunk_size(&start));
        match size {
            Ok(size) if end + size <= found.len() => end += size,
            _ => return file.set_len(end).map(|()| end),
        }
    }
    Ok(end)
}
