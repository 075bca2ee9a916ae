//! The findings in all the processes of a run, which a test runner may have swallowed.

mod place;
mod sarif;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_common::output::write_atomically;
use devshadow_formats::environment::{FINDINGS_VARIABLE, Sighting};
use devshadow_formats::ubsan::Check;
use tempfile::TempPath;

use self::place::Place;
use crate::files;
use crate::report::{self, Failure, Result};

/// The file that the processes add their findings to.
pub struct Collector {
    file: TempPath,
    sarif: Option<PathBuf>,
}

impl Collector {
    /// A mistake in `sarif` is found before the run, not after.
    pub fn new(sarif: Option<&Path>) -> Result<Self> {
        sarif.into_iter().try_for_each(files::check_writable)?;
        let file = std::path::absolute(env::temp_dir())
            .and_then(|folder| {
                tempfile::NamedTempFile::with_prefix_in("devshadow-findings-", folder)
            })
            .map_err(|error| Failure::cannot_write(&env::temp_dir(), error))?;
        Ok(Self { file: file.into_temp_path(), sarif: sarif.map(Into::into) })
    }

    pub fn attach(&self, command: &mut Command) {
        command.env(FINDINGS_VARIABLE, &self.file);
    }

    /// Prints each place once. Fails with the status that `UBSAN_OPTIONS` gives a finding.
    pub fn conclude(self) -> Result {
        let lines = match fs::read(&self.file) {
            // A test that empties the temporary folder must not fail for that.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| Failure::cannot_read(&self.file, error))?,
        };
        if let Some(outer) = env::var_os(FINDINGS_VARIABLE) {
            _ = fs::File::options()
                .append(true)
                .open(outer)
                .and_then(|mut it| it.write_all(&lines));
        }
        let sightings = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let sightings =
            sightings.map(serde_json::from_slice).collect::<serde_json::Result<Vec<Sighting>>>();
        let sightings = sightings.map_err(|error| Failure::cannot_read(&self.file, error))?;
        let status = sightings.iter().map(|it| it.exit_status).find(|&status| status != 0);
        let places = place::gather(sightings);
        print(&places, status.is_some());
        if let Some(path) = &self.sarif {
            let log = sarif::write(&places);
            match files::is_standard_stream(path) {
                true => files::print(|out| out.write_all(&log))?,
                false => write_atomically(path, &log)
                    .map_err(|error| Failure::cannot_write(path, error))?,
            }
        }
        status.map_or(Ok(()), |status| Err(Failure::Status(status)))
    }
}

fn print(places: &[Place], is_failure: bool) {
    // UBSan's findings in host code name no check.
    let is_ubsans = |check: &str| {
        check.split(',').all(|it| {
            it.is_empty() || Check::ALL.iter().any(|known| known.properties().suppression == it)
        })
    };
    let (what, help) = match places.iter().all(|place| is_ubsans(&place.sighting.check)) {
        true => (
            "undefined behaviour",
            "fix each, or list it in the file of `UBSAN_OPTIONS=suppressions=FILE`",
        ),
        false => (
            "findings",
            "fix each, or list it in the file of `DEVSHADOW_SUPPRESSIONS`; UBSan's own go in that of `UBSAN_OPTIONS=suppressions=FILE`",
        ),
    };
    let message = match places.len() {
        0 => return,
        1 => format!("the run has {what} in 1 place"),
        count => format!("the run has {what} in {count} places"),
    };
    let text: String = places.iter().map(|place| format!("\n{place}")).collect();
    _ = writeln!(io::stderr(), "{text}");
    let summary = if is_failure { Diagnostic::error } else { Diagnostic::warning };
    report::say(None, &summary(message, help));
}
