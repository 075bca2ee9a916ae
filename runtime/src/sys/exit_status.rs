//! Making a process fail that goes on to exit with 0. Any other status of its own is kept.

use std::ffi::{c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, ptr};

use super::error::say;
use super::lock::Lock;
use super::process::{self, Dso, Ending};

/// The process id in the high half, so that a forked child starts clean, and the status in the low.
static FAILURE: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Each is said at exit if standard error is no longer the file that it was: a process id, that file, and a text.
static REMINDERS: Lock<Vec<(u32, Option<FileId>, String)>> = Lock::new(Vec::new());

type FileId = (u64, u64);

fn standard_error() -> Option<FileId> {
    fs::metadata("/proc/self/fd/2").ok().map(|it| (it.dev(), it.ino()))
}

/// A test runner such as pytest captures what a test prints, and drops it if the test passes.
pub fn explain(text: String) {
    let reminder = (std::process::id(), standard_error(), text);
    REMINDERS.with(|all| all.push(reminder));
}

fn remind() {
    let here = (std::process::id(), standard_error());
    let all = REMINDERS.with(std::mem::take).into_iter();
    all.filter(|it| it.0 == here.0 && it.1 != here.1).for_each(|it| say(&it.2));
}

/// The first status that is not 0 counts.
pub fn fail(status: u8) {
    let failure = u64::from(std::process::id()) << 32 | u64::from(status);
    let is_first = |earlier| (earlier >> 32 != failure >> 32).then_some(failure);
    if status == 0 || FAILURE.fetch_update(Ordering::AcqRel, Ordering::Acquire, is_first).is_err() {
        return;
    }
    if Dso::own().is_main_program() {
        // ThreadSanitizer passes the status on to this kind of handler only.
        extern "C" fn handler(own: c_int, _: *mut c_void) {
            at_end(Dso::own(), Ending::Exit(own));
        }
        // SAFETY: the main program's code is never unloaded.
        unsafe { on_exit(handler, ptr::null_mut()) };
    } else {
        Dso::own().at_ending(at_end);
    }
}

/// The status to end with, where the program has asked for `own`. Allocates nothing.
pub fn in_place_of(own: c_int) -> c_int {
    let failure = FAILURE.load(Ordering::Acquire);
    let has_failed = failure != 0 && failure >> 32 == u64::from(std::process::id());
    if has_failed && own as u8 == 0 { (failure as u8).into() } else { own }
}

/// The C library lets a handler call `exit`: the other handlers still run, and the last status counts.
fn at_end(_: Dso, ending: Ending) {
    if matches!(ending, Ending::Exit(_)) {
        remind();
    }
    match ending {
        // SAFETY: as said.
        Ending::Exit(own) if in_place_of(own) != own => unsafe { libc::exit(in_place_of(own)) },
        Ending::Unload if in_place_of(0) != 0 => process::exit_again_at_exit(in_place_of(0)),
        _ => {}
    }
}
