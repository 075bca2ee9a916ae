//! Exit handlers, and facts about this process.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use devshadow_formats::Name;

use super::{Address, contained, loader};

type Handler = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, dso: *mut c_void) -> c_int;
    fn __cxa_thread_atexit_impl(handler: Handler, argument: *mut c_void, dso: *mut c_void)
    -> c_int;
    fn __cxa_finalize(dso: *mut c_void);
    static __dso_handle: u8;
}

/// The main program or a shared library, by its `__dso_handle`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dso(pub(super) Address);

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// With the status, unless a sanitizer stands in front of the C library.
    Exit(c_int),
    Unload,
}

unsafe extern "C" fn run_boxed<F: FnOnce()>(handler: *mut c_void) {
    // SAFETY: whoever added the handler boxed an `F`, and a handler runs once.
    contained(unsafe { Box::from_raw(handler.cast::<F>()) });
}

impl Dso {
    /// The one that holds this copy of the library.
    pub fn own() -> Self {
        Self(&raw const __dso_handle as Address)
    }

    pub fn file(self) -> Option<loader::File> {
        loader::file_at(self.0)
    }

    pub fn is_main_program(self) -> bool {
        self.file() == Some(loader::main_program())
    }

    /// Runs `handler` when this is unloaded or the process exits, before every handler added earlier.
    pub fn at_close<F: FnOnce() + Send + 'static>(self, handler: F) {
        // SAFETY: a library that binds to this copy's symbols keeps this copy loaded.
        unsafe {
            __cxa_atexit(run_boxed::<F>, Box::into_raw(Box::new(handler)).cast(), self.0 as _)
        };
    }

    /// The same, and tells `handler` which of the two it is.
    ///
    /// It is added twice. The later entry belongs to no library, so only `exit` gets to it first.
    pub fn at_ending(self, handler: fn(Self, Ending)) {
        struct Pair {
            dso: Dso,
            handler: fn(Dso, Ending),
            has_run: AtomicBool,
        }
        unsafe extern "C" fn at_exit(pair: *mut c_void, status: c_int) {
            // SAFETY: only `at_unload` frees it, after it has had this entry run.
            let pair = unsafe { &*pair.cast::<Pair>() };
            if !pair.has_run.swap(true, Ordering::SeqCst) {
                contained(|| (pair.handler)(pair.dso, Ending::Exit(status)));
            }
        }
        unsafe extern "C" fn at_unload(raw: *mut c_void) {
            // SAFETY: it is the box made below. Finalising its address removes the other entry.
            unsafe {
                if !(*raw.cast::<Pair>()).has_run.swap(true, Ordering::SeqCst) {
                    __cxa_finalize(raw);
                    let pair = Box::from_raw(raw.cast::<Pair>());
                    contained(|| (pair.handler)(pair.dso, Ending::Unload));
                } else {
                    drop(Box::from_raw(raw.cast::<Pair>()));
                }
            }
        }
        let pair =
            Box::into_raw(Box::new(Pair { dso: self, handler, has_run: false.into() })).cast();
        // SAFETY: as for `at_close`.
        unsafe {
            __cxa_atexit(at_unload, pair, self.0 as _);
            // The C library gives each handler the status as a second argument.
            __cxa_atexit(
                std::mem::transmute::<unsafe extern "C" fn(*mut c_void, c_int), Handler>(at_exit),
                pair,
                pair,
            );
        }
    }
}

/// Runs `handler` before all exit handlers, if the main thread is the one that exits. Does
/// nothing in a shared library, which this would keep from being unloaded.
pub fn before_exit_handlers<F: FnOnce() + 'static>(handler: F) {
    // SAFETY: the handler's code is in the main program.
    unsafe {
        let is_main_thread = libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid());
        if is_main_thread && Dso::own().is_main_program() {
            let handler = Box::into_raw(Box::new(handler)).cast();
            __cxa_thread_atexit_impl(run_boxed::<F>, handler, Dso::own().0 as _);
        }
    }
}

/// Has the process exit with `status`, through a handler that needs none of our code.
pub fn exit_again_at_exit(status: c_int) {
    // SAFETY: `exit` finds its status where a handler finds its argument.
    unsafe {
        let exit = std::mem::transmute::<unsafe extern "C" fn(c_int) -> !, Handler>(libc::exit);
        __cxa_atexit(exit, status as usize as _, std::ptr::null_mut());
    }
}

/// The C library forgets the handlers when this copy of the library is unloaded.
pub fn around_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Allocates nothing.
pub fn has_variable(name: &CStr) -> bool {
    // SAFETY: the result is null or a string.
    unsafe { libc::getenv(name.as_ptr()).as_ref().is_some_and(|&first| first != 0) }
}

pub fn host_name() -> Name {
    let mut buffer = [0_u8; 256];
    // SAFETY: the length leaves the last byte zero.
    unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len() - 1) };
    CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes().into()
}

/// The time since boot.
pub fn uptime() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it has no precondition.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &raw mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// How long ago this clock tick, counted from boot, ended.
pub fn time_since_tick(tick: u64) -> Duration {
    // SAFETY: it has no precondition.
    let ticks_a_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) }.max(1);
    uptime().saturating_sub(Duration::from_secs(tick + 1) / ticks_a_second as u32)
}

/// Runs no exit handler, and none of our hooks.
pub fn exit_at_once(status: c_int) -> ! {
    // SAFETY: it has no precondition.
    unsafe { libc::syscall(libc::SYS_exit_group, status) };
    unreachable!("the process has ended")
}
