//! The functions that `--wrap` puts in front of LLVM's profile runtime, of which each binary has a copy.

use std::ffi::{c_char, c_int};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use devshadow_formats::environment::Note;

use super::notes;
use crate::exports::linking::{as_wrapper, linked};
use crate::exports::{Call, announce};
use crate::sys::process::Dso;
use crate::sys::{contained, loader};

/// The program has asked that nothing more be written.
static WAS_DUMPED: AtomicBool = AtomicBool::new(false);
/// The profile runtime has written its file at exit, and its counters have started again from zero.
static IS_LATE: AtomicBool = AtomicBool::new(false);

fn real_write_file() -> Option<extern "C" fn() -> c_int> {
    linked!(weak "__real___llvm_profile_write_file" as extern "C" fn() -> c_int)
}

fn real_reset() -> Option<extern "C" fn()> {
    linked!(weak "__real___llvm_profile_reset_counters" as extern "C" fn())
}

fn real_start() -> Option<extern "C" fn()> {
    linked!(weak "__real___llvm_profile_initialize" as extern "C" fn())
}

// A program may refer to these weakly, and be linked without the profile runtime.

extern "C" fn write_file() -> c_int {
    announce(Call::Collect);
    with_own_path(|path| notes::take_back(Note::Unfinished, path));
    real_write_file().map_or(0, |real| real())
}

extern "C" fn dump() -> c_int {
    announce(Call::Collect);
    with_own_path(|path| notes::take_back(Note::Unfinished, path));
    WAS_DUMPED.store(true, Ordering::Relaxed);
    linked!(weak "__real___llvm_profile_dump" as extern "C" fn() -> c_int).map_or(0, |real| real())
}

extern "C" fn write_buffer(buffer: *mut c_char) -> c_int {
    announce(Call::Collect);
    let real =
        linked!(weak "__real___llvm_profile_write_buffer" as extern "C" fn(*mut c_char) -> c_int);
    real.map_or(0, |real| real(buffer))
}

/// The device's counts so far are brought over, to be wiped with the host's.
extern "C" fn reset() {
    announce(Call::Collect);
    WAS_DUMPED.store(false, Ordering::Relaxed);
    real_reset().into_iter().for_each(|real| real());
}

/// The profile runtime's constructor calls this, and adds the exit handler that writes its file.
extern "C" fn start() {
    // Added first, so that it runs right after that one.
    Dso::own().at_close(after_the_profile_is_written);
    real_start().into_iter().for_each(|real| real());
    announce(Call::SaveOnSignal { save: write_before_dying, is_loaded: true });
    with_own_path(|path| {
        notes::leave(Note::Covered, &path);
        if !is_continuous() || !has_moved_counters() {
            notes::leave(Note::Unfinished, path);
        }
    });
}

/// It may run twice, and a second write adds to the first.
extern "C" fn write_before_dying() {
    if !is_continuous() && !WAS_DUMPED.load(Ordering::Relaxed) {
        if has_counts() {
            real_write_file().map(|real| real());
            real_reset().into_iter().for_each(|real| real());
        }
        with_own_path(|path| notes::take_back(Note::Unfinished, path));
    }
}

as_wrapper!("__llvm_profile_write_file", write_file);
as_wrapper!("__llvm_profile_dump", dump);
as_wrapper!("__llvm_profile_write_buffer", write_buffer);
as_wrapper!("__llvm_profile_reset_counters", reset);
as_wrapper!("__llvm_profile_initialize", start);

fn with_own_path(work: impl Fn(PathBuf)) {
    contained(|| {
        let is_own = |file| Some(file) == Dso::own().file();
        notes::are_wanted().then(|| loader::paths(is_own).into_iter().for_each(work))
    });
}

fn is_continuous() -> bool {
    let ask = linked!(weak "__llvm_profile_is_continuous_mode_enabled" as extern "C" fn() -> c_int);
    ask.is_some_and(|ask| ask() != 0)
}

fn has_moved_counters() -> bool {
    linked!(weak "__llvm_profile_counter_bias" as &'static isize).is_some_and(|&bias| bias != 0)
}

fn after_the_profile_is_written() {
    if is_continuous() {
        return;
    }
    with_own_path(|path| notes::take_back(Note::Unfinished, path));
    if let Some(reset) = real_reset().filter(|_| !WAS_DUMPED.load(Ordering::Relaxed)) {
        reset();
        IS_LATE.store(true, Ordering::Relaxed);
    }
}

/// A kernel that a static object launched, in its constructor or destructor, is read after the
/// profile is written. A second write adds to the first.
fn write_late_counts() {
    announce(Call::SaveOnSignal { save: write_before_dying, is_loaded: false });
    if IS_LATE.load(Ordering::Relaxed) && has_counts() {
        real_write_file().map(|real| real());
    }
}

fn has_counts() -> bool {
    let begin = linked!(weak "__llvm_profile_begin_counters" as extern "C" fn() -> *const u8);
    let end = linked!(weak "__llvm_profile_end_counters" as extern "C" fn() -> *const u8);
    let Some((begin, end)) = begin.zip(end) else { return false };
    // SAFETY: these are the bounds of this binary's counters, which other threads may be adding to.
    (begin() as usize..end() as usize)
        .any(|byte| unsafe { (byte as *const u8).read_volatile() } != 0)
}

/// Its exit handler is the binary's first, and so runs last.
#[used]
#[unsafe(link_section = ".init_array.00000")]
static WATCH: extern "C" fn() = {
    extern "C" fn watch() {
        if real_start().is_some() {
            Dso::own().at_close(write_late_counts);
        }
    }
    watch
};
