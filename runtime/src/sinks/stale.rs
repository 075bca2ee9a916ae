//! Removing the dump and the trace of an earlier run.
//!
//! A run that launches nothing, or is killed, writes neither. The old file would then pass for its own.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use devshadow_formats::dump::lines::Header;
use devshadow_formats::hash;
use devshadow_formats::{environment, trace};

use super::open;
use super::path;
use super::run::{self, Run};
use crate::state;
use crate::sys::error::warn;

#[derive(Default)]
struct Cleared(std::collections::BTreeSet<std::ffi::OsString>);

/// Does so once for each path that the environment gives.
pub fn remove() {
    for variable in [environment::DUMP_VARIABLE, environment::TRACE_VARIABLE] {
        let Some(pattern) = env::var_os(variable).filter(|it| !it.is_empty()) else { continue };
        let is_new = state::with_own(|Cleared(patterns)| patterns.insert(pattern.clone()));
        let Some(notes) = state::with(|state| state.notes.dump.clone()).filter(|_| is_new) else {
            continue;
        };
        let process = run::this_process();
        // An unset variable in the pattern gets its warning when the file is written.
        let value =
            |name: &_| env::var_os(name).or_else(|| Some(format!("pid{}", process.pid).into()));
        let path = notes.folder.join(path::expand(&pattern, &process, value));
        let Some(path) = open::existing_file(&path) else { continue };
        if let Err(error) = remove_unless_of(&path, &Run::of(variable, &process, notes.loaded_at))
            && error.kind() != io::ErrorKind::NotFound
        {
            warn(format_args!(
                "`{}` may be an earlier run's, and cannot be removed: {error}",
                path.display()
            ));
        }
    }
}

fn remove_unless_of(path: &Path, run: &Run) -> io::Result<()> {
    let (file, mut start) = (File::open(path)?, Vec::new());
    open::lock(&file);
    (&file).take(4096).read_to_end(&mut start)?;
    let is_other = match start.first_chunk().and_then(trace::run_of) {
        Some(other) => other != hash(&run.name),
        None => match Header::at_start_of(&start) {
            Some(header) => header.run != run.name,
            // An earlier version, or one that was reformatted. Any other file is left alone.
            None => String::from_utf8_lossy(&start).contains("\"readings\""),
        },
    };
    // Another process of this run may have put its own file in place meanwhile.
    if !is_other || file.metadata()?.modified()? >= run.began || !open::is_at(&file, path) {
        return Ok(());
    }
    // A file that is mounted into a container cannot be removed.
    fs::remove_file(path).or_else(|_| File::create(path).map(drop))
}
