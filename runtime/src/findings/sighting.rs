//! Making a finding fail the run: the process, and the `devshadow run` or `cov` that started it.

use std::cell::Cell;
use std::env;
use std::ffi::CStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::Name;
use devshadow_formats::environment::{FINDINGS_VARIABLE, Sighting};

use super::options;
use crate::state;
use crate::sys::error::warn;
use crate::sys::lock::Lock;
use crate::sys::{exit_status, signals, thread, ubsan};

const MARK: &str = " runtime error: ";

/// The kernels' findings that threads are handing to UBSan's runtime, which has the words for them.
static PENDING: Lock<Vec<(usize, Sighting)>> = Lock::new(Vec::new());

thread_local!(static IS_REPORTING: Cell<bool> = const { Cell::new(false) });

/// Runs `report`, which may print `sighting` through the runtime, and may end the process.
pub fn around_report<T>(sighting: Sighting, report: impl FnOnce() -> T) -> T {
    PENDING.with(|pending| pending.push((thread::id(), sighting)));
    IS_REPORTING.set(true);
    let outcome = report();
    // The program's runtime may not have been linked to tell us what it prints.
    take_pending().into_iter().for_each(record);
    outcome
}

fn take_pending() -> Option<Sighting> {
    let is_own = |it: &mut (usize, Sighting)| it.0 == thread::id();
    let take = || PENDING.with(|pending| pending.extract_if(.., is_own).next());
    IS_REPORTING.replace(false).then(take)?.map(|(_, sighting)| sighting)
}

/// A sanitizer's runtime has just printed `text`.
pub fn after_printing(text: &CStr) {
    // This may be another sanitizer's report of a broken heap, so nothing is allocated until it is not.
    if !text.to_bytes().windows(MARK.len()).any(|part| part == MARK.as_bytes()) {
        return;
    }
    let on_host = of_first_line(text.to_bytes());
    let in_kernel = take_pending().map(|it| Sighting { message: on_host.message.clone(), ..it });
    ubsan::add_remark();
    record(in_kernel.unwrap_or(on_host));
}

pub fn fail() {
    exit_status::fail(options::get().exit_status);
}

fn record(mut sighting: Sighting) {
    fail();
    let Some(path) = env::var_os(FINDINGS_VARIABLE) else {
        let Sighting { file, line, column, message, on_device, .. } = &sighting;
        let remark = if on_device.is_empty() { String::new() } else { format!("  {on_device}\n") };
        return exit_status::explain(format!("{file}:{line}:{column}:{MARK}{message}\n{remark}"));
    };
    let started_in = state::with(|state| state.notes.dump.clone()).map(|it| it.folder);
    let beside_program = env::current_exe().ok().map(|it| it.with_file_name(""));
    let folders = [started_in.or(env::current_dir().ok()), beside_program].into_iter().flatten();
    sighting.folders.extend(folders.map(|it| Name::from(it.as_os_str().as_bytes())));
    let command = fs::read("/proc/self/cmdline").unwrap_or_default();
    sighting.command = command
        .strip_suffix(&[0])
        .unwrap_or(&command)
        .split(|&it| it == 0)
        .map(Name::from)
        .collect();
    sighting.exit_status = options::get().exit_status;
    let add = || File::options().append(true).open(&path)?.write_all(sighting.to_line().as_bytes());
    if let Err(error) = signals::quietly(add) {
        warn(format_args!(
            "cannot pass this finding on to the command that started the program: {error}"
        ));
    }
}

/// Reads `FILE:LINE:COLUMN: runtime error: MESSAGE`, which may be in colour.
fn of_first_line(line: &[u8]) -> Sighting {
    let mut parts = line.split(|&byte| byte == 0x1b);
    let mut plain = parts.next().unwrap_or_default().to_vec();
    plain.extend(
        parts.flat_map(|part| part.splitn(2, |&byte| byte == b'm').nth(1).unwrap_or_default()),
    );
    let at = plain.windows(MARK.len()).position(|part| part == MARK.as_bytes()).unwrap_or(0);
    let (mut file, mut numbers) =
        (plain[..at].strip_suffix(b":").unwrap_or(&plain[..at]), Vec::new());
    while let Some(colon) =
        file.iter().rposition(|&byte| byte == b':').filter(|_| numbers.len() < 2)
        && let Ok(number) = String::from_utf8_lossy(&file[colon + 1..]).parse::<u32>()
    {
        numbers.insert(0, number);
        file = &file[..colon];
    }
    let [line, column] = [0, 1].map(|index| numbers.get(index).copied().unwrap_or(0));
    let message =
        String::from_utf8_lossy(plain.get(at + MARK.len()..).unwrap_or_default()).trim().into();
    Sighting { file: file.into(), line, column, message, ..Sighting::default() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_report_in_colour_gives_its_place_and_its_message() {
        let line =
            b"\x1b[1ma:1.cu:3:14:\x1b[1m\x1b[31m runtime error: \x1b[1m\x1b[0mshift: 3\x1b[0m\n";
        let it = super::of_first_line(line);
        assert_eq!(
            (&*it.file.to_string(), it.line, it.column, &*it.message),
            ("a:1.cu", 3, 14, "shift: 3")
        );
    }
}
