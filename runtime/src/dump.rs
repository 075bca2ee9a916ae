//! `DEVSHADOW_DUMP`: writing every variable at each last read.
//!
//! The file is the only thing that outlives an unloaded copy of this library, so
//! each write adds to what the same process wrote there before.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, io, process};

use devshadow_formats::dump::{self, Point, Process, Reading};
use devshadow_formats::limits;
use devshadow_formats::manifest::Kind;

use crate::access::{Operation, Range};
use crate::error::warn;
use crate::registry::{Located, Unit};
use crate::snapshot::Snapshot;
use crate::sys::{self, Lock, Stream};
use crate::{dump_path, launch};

/// Also held while the file is written.
static SETTINGS: Lock<Option<Settings>> = Lock::new(None);

struct Settings {
    /// Where a relative path starts, whatever the program does later.
    folder: PathBuf,
    /// Tells this copy of the library's readings from another's.
    copy: u128,
}

fn pattern() -> Option<std::ffi::OsString> {
    env::var_os("DEVSHADOW_DUMP").filter(|pattern| !pattern.is_empty())
}

pub fn read_settings() {
    SETTINGS.write().get_or_insert_with(|| Settings {
        folder: env::current_dir().unwrap_or_default(),
        copy: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos(),
    });
}

pub fn forget_settings() {
    *SETTINGS.write() = None;
}

/// Nothing unless a dump is asked for.
pub fn read(units: &[Arc<Unit>], point: Point, device: i32) -> Vec<Reading> {
    let Some(copy) = pattern().and(SETTINGS.read().as_ref().map(|settings| settings.copy)) else {
        return Vec::new();
    };
    let variables: Vec<_> = units.iter().flat_map(Unit::variables).collect();
    let mut values = read_values(&variables, device).into_iter();
    let mut readings = Vec::new();
    for unit in units {
        let all = unit
            .variables()
            .into_iter()
            .zip(&mut values)
            .map(|(located, value)| describe(&located, value));
        let (per_device, shared): (Vec<_>, Vec<_>) =
            all.partition(|variable| variable.kind == Kind::Device);
        // Managed and pinned variables outlive resets, so their later reading replaces the earlier.
        let life = format!("{device}-{}", launch::resets(unit.language(), device));
        for (variables, device, life) in
            [(per_device, Some(device), &*life), (shared, None, "shared")]
        {
            let (id, cuid) = (format!("{copy:x}-{}-{life}", unit.id), unit.manifest.cuid.clone());
            let (lost, read): (Vec<_>, Vec<_>) =
                variables.into_iter().partition(|variable| variable.missing.is_some());
            for (variables, id) in [(read, id.clone()), (lost, id + "-missing")] {
                let (unit, cuid) = (unit.manifest.source.clone(), cuid.clone());
                readings.extend((!variables.is_empty()).then_some(Reading {
                    id,
                    point,
                    unit,
                    cuid,
                    device,
                    variables,
                }));
            }
        }
    }
    readings
}

/// One snapshot, or one read for each variable if that fails, to save what can be saved.
fn read_values(variables: &[Located], device: i32) -> Vec<Result<Vec<u8>, String>> {
    let fits = |located: &Located| limits::DUMPED_BYTES.check(located.variable().size);
    let small = variables.iter().filter(|located| fits(located).is_ok()).cloned().collect();
    let snapshot = Snapshot::new(small, device)
        .and_then(|mut snapshot| snapshot.take(Stream::DEFAULT).map(|()| snapshot));
    let mut indices = 0..;
    let mut read = |located: &Located| {
        fits(located).map_err(|error| error.to_string())?;
        if let Some(bytes) =
            snapshot.as_ref().ok().and_then(|snapshot| snapshot.value(indices.next()?))
        {
            return Ok(bytes.to_vec());
        }
        let mut bytes = vec![0; located.variable().size as usize];
        let outcome = Range::whole(located.clone()).apply(
            Operation::Read(&mut bytes),
            device,
            Stream::DEFAULT,
        );
        outcome.map(|()| bytes).map_err(|error| error.message)
    };
    variables.iter().map(&mut read).collect()
}

fn describe(located: &Located, value: Result<Vec<u8>, String>) -> dump::Variable {
    let variable = located.variable();
    dump::Variable {
        name: variable.name.clone(),
        symbol: variable.symbol.clone(),
        kind: variable.kind,
        element: variable.element.clone(),
        size: variable.size,
        values: value.as_ref().ok().map(|bytes| dump::numbers(&variable.element, bytes)),
        missing: value.err(),
    }
}

pub fn write(mut readings: Vec<Reading>) {
    let settings = SETTINGS.write();
    let Some((settings, pattern)) =
        settings.as_ref().zip(pattern()).filter(|_| !readings.is_empty())
    else {
        return;
    };
    // Each device has read the shared variables; the last reading counts.
    let mut seen = std::collections::BTreeSet::new();
    readings.reverse();
    readings.retain(|reading| seen.insert(reading.id.clone()));
    readings.reverse();

    let process = Process {
        host: sys::host_name(),
        pid: process::id(),
        started: dump::start_time(process::id()),
    };
    let path =
        settings.folder.join(dump_path::expand(&pattern, &process, |name| env::var_os(name)));
    if let Err(error) = extend_file(&path, &process, &readings) {
        warn(format_args!("cannot write the dump to `{}`: {error}", path.display()));
    }
}

fn extend_file(path: &Path, process: &Process, readings: &[Reading]) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        // A device or a pipe can be neither read back nor replaced.
        return fs::write(path, dump::extend(&[], process, readings));
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let contents = dump::extend(&fs::read(&path).unwrap_or_default(), process, readings);
    // `tempfile` would leave a thread-local destructor behind.
    let draft = path.with_file_name(format!(".devshadow-{}-{}.tmp", process.pid, process.started));
    let mut file = fs::File::create_new(&draft)?;
    let written =
        io::Write::write_all(&mut file, &contents).and_then(|()| fs::rename(&draft, &path));
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}
