//! Adding readings to a dump that other processes, and other copies of this library, add to.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use devshadow_formats::dump::lines::{self, END, Header, SEPARATOR};
use devshadow_formats::dump::stream::{Bytes, Reading};
use devshadow_formats::environment;
use devshadow_formats::process::Process;

use crate::sinks::open::{self, Destination};
use crate::sinks::run::Run;
use crate::state::DumpNotes;
use crate::sys::error::warn;

/// Enough for a header, and for the id that starts a reading.
const LINE_START: u64 = 4096;

pub fn add(
    path: &Path,
    process: &Process,
    notes: &mut DumpNotes,
    readings: &[Reading<Bytes>],
) -> io::Result<()> {
    let run = Run::of(environment::DUMP_VARIABLE, process, notes.loaded_at);
    let header = lines::header(process, &run.name);
    let path = match open::destination(path)? {
        Destination::File(path) => path,
        // Each addition is a document of its own.
        Destination::Stream(stream) => return write(&stream, &header, readings),
    };
    let mut file = open_locked(&path)?;
    let end = end_of_readings(&file, &run)?;
    if end.is_none() {
        file.set_len(0)?;
    }
    file.seek(SeekFrom::Start(end.unwrap_or(0)))?;
    if let Err(error) = write(&file, if end.is_some() { SEPARATOR } else { &header }, readings) {
        // What was there before is whole again.
        _ = match end {
            Some(end) => {
                file.write_all_at(END.as_bytes(), end).and(file.set_len(end + END.len() as u64))
            }
            None => fs::remove_file(&path),
        };
        return Err(error);
    }
    // Tidying when the size has doubled keeps the time linear.
    const SMALL: u64 = 1 << 20;
    let size = file.stream_position()?;
    if size > 2 * (*notes.tidy_size.get_or_insert(size)).max(SMALL) {
        notes.tidy_size = Some(drop_replaced(&file, &path, process).unwrap_or(size));
    }
    Ok(())
}

fn write(file: &File, start: &str, readings: &[Reading<Bytes>]) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    let written = readings.iter().enumerate().try_for_each(|(index, reading)| {
        out.write_all(if index == 0 { start } else { SEPARATOR }.as_bytes())?;
        reading.write(&mut out)
    });
    let written = written.and_then(|()| out.write_all(END.as_bytes())).and_then(|()| out.flush());
    // Dropping it would try again.
    drop(out.into_parts());
    written
}

fn open_locked(path: &Path) -> io::Result<File> {
    loop {
        let file = open::file(path)?;
        open::lock(&file);
        // Whoever had the lock may have put a tidied file in its place.
        if open::is_at(&file, path) {
            return Ok(file);
        }
    }
}

fn bytes_at(file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact_at(&mut bytes, start).map(|()| bytes)
}

/// Where the last whole reading ends. Nothing if the file is to be replaced.
fn end_of_readings(file: &File, run: &Run) -> io::Result<Option<u64>> {
    let found = file.metadata()?;
    let header = Header::at_start_of(&bytes_at(file, 0, found.len().min(LINE_START))?);
    let is_recent = found.modified().is_ok_and(|modified| modified >= run.began);
    if !header.is_some_and(|header| header.run == run.name || is_recent) {
        return Ok(None);
    }
    let mut end = found.len();
    if bytes_at(file, end - END.len() as u64, end)? == END.as_bytes() {
        return Ok(Some(end - END.len() as u64));
    }
    warn("a process was stopped while it wrote to the dump; that reading is lost");
    while end > 1 {
        let start = end.saturating_sub(1 << 16);
        let tail = bytes_at(file, start, end)?;
        if let Some(at) = tail.windows(2).rposition(|pair| pair == SEPARATOR.as_bytes()) {
            return file.set_len(start + at as u64).map(|()| Some(start + at as u64));
        }
        end = start + 1;
    }
    Ok(None)
}

/// Rewrites the file without the readings that later ones have replaced, and returns its size.
fn drop_replaced(mut file: &File, path: &Path, process: &Process) -> io::Result<u64> {
    file.rewind()?;
    let (mut reader, mut header) = (BufReader::new(file), Vec::new());
    let mut at = reader.read_until(b'\n', &mut header)? as u64;
    let mut readings = Vec::new();
    loop {
        let mut start = Vec::new();
        let mut size = reader.by_ref().take(LINE_START).read_until(b'\n', &mut start)? as u64;
        let Some(id) = lines::id(&start) else { break };
        if !start.ends_with(b"\n") {
            size += reader.skip_until(b'\n')? as u64;
        }
        readings.push((id.to_owned(), at, size));
        at += size;
    }
    let counts = lines::still_count(readings.iter().map(|(id, ..)| id.as_str()));
    if counts.iter().all(|&counts| counts) {
        return Ok(at);
    }
    // `tempfile` would leave a thread-local destructor behind.
    let draft = path.with_file_name(format!(".devshadow-{}-{}.tmp", process.pid, process.started));
    let mut out = File::create_new(&draft)?;
    let mut copy = || {
        out.set_permissions(file.metadata()?.permissions())?;
        out.write_all(&header)?;
        // The last reading always counts, so each line keeps the ending that it needs.
        for ((_, start, size), _) in readings.iter().zip(&counts).filter(|(_, counts)| **counts) {
            file.seek(SeekFrom::Start(*start))?;
            io::copy(&mut file.take(*size), &mut out)?;
        }
        out.write_all(END.trim_start().as_bytes())?;
        fs::rename(&draft, path).and(out.stream_position())
    };
    copy().inspect_err(|_| _ = fs::remove_file(&draft))
}
