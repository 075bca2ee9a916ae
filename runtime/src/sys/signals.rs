//! Keeping our work from raising signals, and telling whether it runs in a handler.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use super::{Address, loader};

pub(super) fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: all zeros is an empty set.
    unsafe {
        let mut set = mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&raw mut set, signal));
        set
    }
}

/// Puts the thread's mask back when it is dropped.
pub(super) struct Masked(libc::sigset_t);

impl Masked {
    pub(super) fn all() -> Self {
        let mut all = set_of(&[]);
        // SAFETY: the set is valid.
        unsafe { libc::sigfillset(&raw mut all) };
        Self::adding(&all)
    }

    fn adding(set: &libc::sigset_t) -> Self {
        let mut before = set_of(&[]);
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, set, &raw mut before) };
        Self(before)
    }
}

impl Drop for Masked {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.0, ptr::null_mut()) };
    }
}

/// Signals for this thread wait until `work` is done. A thread that it starts gets none.
pub fn blocked<T>(work: impl FnOnce() -> T) -> T {
    let _masked = Masked::all();
    work()
}

/// A closed pipe or a file size limit gives `write` an error, and does not end the program.
pub fn quietly<T>(write: impl FnOnce() -> T) -> T {
    const RAISED_BY_WRITES: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    let _masked = Masked::adding(&set_of(&RAISED_BY_WRITES));
    let mut earlier = set_of(&[]);
    // SAFETY: the set is valid.
    unsafe { libc::sigpending(&raw mut earlier) };
    let outcome = write();
    for signal in RAISED_BY_WRITES {
        let no_time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the sets are valid. A signal that was pending already is the program's.
        unsafe {
            if libc::sigismember(&raw const earlier, signal) == 0 {
                libc::sigtimedwait(&set_of(&[signal]), ptr::null_mut(), &no_time);
            }
        }
    }
    outcome
}

/// What a signal handler that is running on this thread has interrupted.
#[derive(Clone, Copy, PartialEq)]
pub enum Interrupted {
    Nothing,
    /// Perhaps `malloc`, so that nothing may be allocated.
    CLibrary,
    /// Perhaps a GPU call that holds the driver's locks.
    Other,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, &mut Address) -> c_int,
        found: &mut Address,
    ) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, is_interrupted: &mut c_int) -> Address;
}

pub fn interrupted() -> Interrupted {
    extern "C" fn visit(frame: *mut c_void, found: &mut Address) -> c_int {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder gave us the frame.
        let address = unsafe { _Unwind_GetIPInfo(frame, &mut is_interrupted) };
        *found = if is_interrupted == 0 { 0 } else { address };
        is_interrupted
    }
    let mut address = 0;
    // SAFETY: `visit` takes what it is given.
    unsafe { _Unwind_Backtrace(visit, &mut address) };
    if address == 0 {
        return Interrupted::Nothing;
    }
    // The version's text lies in the C library, whatever stands in for its functions.
    // SAFETY: it has no precondition.
    let c_library = loader::file_at(unsafe { libc::gnu_get_libc_version() } as Address);
    match loader::file_at(address) == c_library && !is_at_system_call(address) {
        true => Interrupted::CLibrary,
        false => Interrupted::Other,
    }
}

/// A thread that sleeps or waits is interrupted just before or after its system call.
fn is_at_system_call(address: Address) -> bool {
    const CALL: &[u8] = if cfg!(target_arch = "x86_64") { b"\x0F\x05" } else { b"\x01\0\0\xD4" };
    // SAFETY: the address is in the C library's code, and never at either end of its mapping.
    let around =
        unsafe { std::slice::from_raw_parts((address - CALL.len()) as *const u8, 2 * CALL.len()) };
    around.starts_with(CALL) || around.ends_with(CALL)
}
