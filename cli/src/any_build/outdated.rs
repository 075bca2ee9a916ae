//! Making a build tool see that the options have changed.
//!
//! Its commands are the same as before, and a Makefile may know of no dependency that we could add.
//! But every tool builds again what is older than its sources.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::shims::Shims;
use crate::shims::journal::{self, Run};

/// Each file with the time that it had.
pub struct Outdated(Vec<(PathBuf, SystemTime)>);

/// To some tools, the epoch itself means that a file is missing.
fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1000)
}

fn time_of(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

fn set_time(path: &Path, time: SystemTime) {
    _ = File::open(path).and_then(|file| file.set_modified(time));
}

impl Outdated {
    /// Ages what other options have built for this folder.
    pub fn mark(shims: &Shims, run: &Run) -> Self {
        let mut aged = Vec::new();
        for entry in journal::entries() {
            let is_here = entry.run.folder == run.folder || entry.output.starts_with(&run.folder);
            match time_of(&entry.output) {
                None if is_here || !entry.run.folder.exists() => entry.forget(),
                Some(time) if is_here && entry.shims != shims.folder && entry.output.is_file() => {
                    set_time(&entry.output, long_ago());
                    aged.push((entry.output, time));
                }
                _ => {}
            }
        }
        Self(aged)
    }

    /// What the build has not made again belongs to another build folder, which stays up to date.
    pub fn restore_unbuilt(self) {
        let unbuilt = self.0.iter().filter(|(path, _)| time_of(path) == Some(long_ago()));
        unbuilt.for_each(|(path, time)| set_time(path, *time));
    }
}
