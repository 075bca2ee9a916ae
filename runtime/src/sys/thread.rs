//! Helper threads, and what this library remembers about each thread.
//!
//! `std::thread` would leave a thread-local destructor on the calling thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{contained, signals};

/// Why this thread is in the library. Its helpers inherit this.
#[derive(Clone, Copy)]
pub struct Errand {
    /// It is launching a kernel of ours, which is no use of a device by the program.
    pub is_own_launch: bool,
    /// Its waits for the GPU are ours, and call for no checkpoint.
    pub is_own_call: bool,
    /// The CUDA runtime may have called the driver's hook, and must not be called in turn.
    pub is_under_runtime: bool,
    /// It may be inside `dlclose`, whose lock a helper could wait on for ever.
    pub works_alone: bool,
    /// A last read is calling the tool, which may itself reset the device or exit.
    pub is_in_callback: bool,
    /// A last read has given up on a kernel, so the default stream would never get to us.
    pub avoids_default_stream: bool,
}

thread_local! {
    static ERRAND: Cell<Errand> = const {
        Cell::new(Errand {
            is_own_launch: false,
            is_own_call: false,
            is_under_runtime: false,
            works_alone: false,
            is_in_callback: false,
            avoids_default_stream: false,
        })
    };
}

pub fn errand() -> Errand {
    ERRAND.get()
}

impl Errand {
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Errand);
        impl Drop for Restore {
            fn drop(&mut self) {
                ERRAND.set(self.0);
            }
        }
        let _restore = Restore(ERRAND.replace(self));
        work()
    }
}

pub fn id() -> usize {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() as usize }
}

/// Runs `work` on a new thread and waits for it. Nothing if no thread can be had.
pub fn on_helper<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    // SAFETY: with no time limit, the thread is joined before anything that it borrows goes away.
    unsafe { run(work, None) }
}

/// The same, but leaves the thread behind if it takes longer than `limit`. Only for a process
/// that is ending: the thread's code must stay loaded.
pub fn on_helper_for<T: Send>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    // SAFETY: `work` borrows nothing.
    unsafe { run(work, Some(limit)) }
}

/// # Safety
/// With a limit, `work` must borrow nothing.
unsafe fn run<T: Send, F: FnOnce() -> T + Send>(work: F, limit: Option<Duration>) -> Option<T> {
    extern "C" fn start<T, F: FnOnce() -> T>(task: *mut c_void) -> *mut c_void {
        // SAFETY: it is the box made below.
        let (errand, work) = *unsafe { Box::from_raw(task.cast::<(Errand, F)>()) };
        Box::into_raw(Box::new(contained(|| errand.run(work)))).cast()
    }
    let task = Box::into_raw(Box::new((errand(), work)));
    let (mut thread, mut outcome) = (MaybeUninit::uninit(), ptr::null_mut());
    // SAFETY: each box has one owner at a time, and the thread is joined or detached once.
    unsafe {
        let create =
            || libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start::<T, F>, task.cast());
        if signals::blocked(create) != 0 {
            drop(Box::from_raw(task));
            return None;
        }
        let thread = thread.assume_init();
        let status = match limit {
            Some(limit) => libc::pthread_timedjoin_np(thread, &raw mut outcome, &after(limit)),
            None => libc::pthread_join(thread, &raw mut outcome),
        };
        if status != 0 {
            libc::pthread_detach(thread);
            return None;
        }
        *Box::from_raw(outcome.cast::<Option<T>>())
    }
}

fn after(delay: Duration) -> libc::timespec {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default() + delay;
    libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() }
}
