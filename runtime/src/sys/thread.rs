//! Helper threads, and what this library remembers about each thread.
//!
//! `std::thread` would leave a thread-local destructor on the calling thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{contained, signals};

/// Why this thread is in the library. Its helpers inherit this.
#[derive(Clone, Copy, Default)]
pub struct ThreadMode {
    /// It is launching a kernel of ours, which is no use of a device by the program.
    pub is_own_launch: bool,
    /// It is in a launch that the tool is being told of, which may pass another hook.
    pub is_watching: bool,
    /// Its waits for the GPU are ours, and call for no checkpoint.
    pub is_own_call: bool,
    /// It is in a call that allocates or frees, which may pass another hook.
    pub is_allocating: bool,
    /// The CUDA runtime may have called the driver's hook, and must not be called in turn.
    pub is_under_runtime: bool,
    /// It may be inside `dlclose`, whose lock a helper could wait on for ever.
    pub works_alone: bool,
    /// A last read is calling the tool, which may itself reset the device or exit.
    pub is_in_callback: bool,
    /// Which of the streams' readers it is.
    pub reader: Option<usize>,
    /// It uses a stream of its own in place of the default one, where a kernel may never end.
    pub avoids_default_stream: bool,
}

thread_local! {
    static MODE: Cell<ThreadMode> = const {
        Cell::new(ThreadMode {
            is_own_launch: false,
            is_watching: false,
            is_own_call: false,
            is_allocating: false,
            is_under_runtime: false,
            works_alone: false,
            is_in_callback: false,
            reader: None,
            avoids_default_stream: false,
        })
    };
}

pub fn mode() -> ThreadMode {
    MODE.get()
}

impl ThreadMode {
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(ThreadMode);
        impl Drop for Restore {
            fn drop(&mut self) {
                MODE.set(self.0);
            }
        }
        let _restore = Restore(MODE.replace(self));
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
    unsafe { Helper::borrowing(work) }?.join(None)
}

/// The same, but leaves the thread behind if it takes longer than `limit`. Only for a process
/// that is ending: the thread's code must stay loaded.
pub fn on_helper_for<T: Send>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    Helper::start(work)?.join(Some(limit))
}

/// A thread that gets no signals.
pub struct Helper<T>(libc::pthread_t, PhantomData<T>);

impl<T: Send> Helper<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Option<Self> {
        // SAFETY: `work` borrows nothing.
        unsafe { Self::borrowing(work) }
    }

    /// # Safety
    /// The thread must end before anything that `work` borrows goes away.
    unsafe fn borrowing<F: FnOnce() -> T + Send>(work: F) -> Option<Self> {
        extern "C" fn start<T, F: FnOnce() -> T>(task: *mut c_void) -> *mut c_void {
            // SAFETY: it is the box made below.
            let (mode, work) = *unsafe { Box::from_raw(task.cast::<(ThreadMode, F)>()) };
            Box::into_raw(Box::new(contained(|| mode.run(work)))).cast()
        }
        let (task, mut thread) = (Box::into_raw(Box::new((mode(), work))), MaybeUninit::uninit());
        // SAFETY: the box has one owner at a time.
        unsafe {
            let create = || {
                libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start::<T, F>, task.cast())
            };
            if signals::blocked(create) != 0 {
                drop(Box::from_raw(task));
                return None;
            }
            Some(Self(thread.assume_init(), PhantomData))
        }
    }

    /// Nothing if it has panicked, or has not ended within `limit`.
    pub fn join(self, limit: Option<Duration>) -> Option<T> {
        let mut outcome = ptr::null_mut();
        // SAFETY: the thread is joined or detached once, and leaves a box.
        unsafe {
            let status = match limit {
                Some(limit) => libc::pthread_timedjoin_np(self.0, &raw mut outcome, &after(limit)),
                None => libc::pthread_join(self.0, &raw mut outcome),
            };
            if status != 0 {
                libc::pthread_detach(self.0);
                return None;
            }
            *Box::from_raw(outcome.cast::<Option<T>>())
        }
    }
}

fn after(delay: Duration) -> libc::timespec {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default() + delay;
    libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() }
}
