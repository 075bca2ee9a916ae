//! Making a finding fail the run: the process, and the `devshadow run` or `cov` that started it.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::Name;
use devshadow_formats::environment::{FINDINGS_VARIABLE, REPORTS_VARIABLE, Sighting};

use crate::sys::error::warn;
use crate::sys::{exit_status, signals};
use crate::{state, tool};

/// It stands between a report's place and its message, as in the reports of LLVM's sanitizers.
pub const MARK: &str = " runtime error: ";

/// The status of a process that has had a finding.
pub fn exit_status() -> u8 {
    tool::all().find_map(|tool| tool.exit_status()).unwrap_or(1)
}

pub fn fail() {
    exit_status::fail(exit_status());
}

pub fn text(sighting: &Sighting) -> String {
    let Sighting { message, on_device, notes, .. } = sighting;
    let lines = [on_device].into_iter().filter(|it| !it.is_empty()).chain(notes);
    let remark = String::from_iter(lines.map(|line| format!("  {line}\n")));
    format!("{}{}:{MARK}{message}\n{remark}", sighting.file, sighting.position())
}

/// The runner may have ended by now, and the finding fails the process in any case.
pub fn tell_test_runner(text: &str) {
    if let Some(path) = env::var_os(REPORTS_VARIABLE) {
        _ = signals::quietly(|| {
            File::options().append(true).open(path)?.write_all(text.as_bytes())
        });
    }
}

/// Fails the run for a finding that has been printed.
pub fn record(mut sighting: Sighting) {
    fail();
    let report = text(&sighting);
    tell_test_runner(&report);
    let Some(path) = env::var_os(FINDINGS_VARIABLE) else {
        return exit_status::explain(report);
    };
    let beside_program = env::current_exe().ok().map(|it| it.with_file_name(""));
    let folders = [state::starting_folder()].into_iter().chain(beside_program);
    sighting.folders.extend(folders.map(|it| Name::from(it.as_os_str().as_bytes())));
    let command = fs::read("/proc/self/cmdline").unwrap_or_default();
    sighting.command = command
        .strip_suffix(&[0])
        .unwrap_or(&command)
        .split(|&it| it == 0)
        .map(Name::from)
        .collect();
    sighting.exit_status = exit_status();
    let add = || File::options().append(true).open(&path)?.write_all(sighting.to_line().as_bytes());
    if let Err(error) = signals::quietly(add) {
        warn(format_args!(
            "cannot pass this finding on to the command that started the program: {error}"
        ));
    }
}
