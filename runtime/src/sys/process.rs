//! Exit handlers, threads and other things of the C library.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use devshadow_formats::Name;

unsafe extern "C" {
    fn __cxa_atexit(
        handler: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
        dso: *mut c_void,
    ) -> c_int;
    static __dso_handle: u8;
}

/// The main program or a shared library, by its `__dso_handle`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dso(pub(super) usize);

impl Dso {
    /// The one that holds this copy of the library.
    pub fn own() -> Self {
        Self(&raw const __dso_handle as usize)
    }

    pub fn is_main_program(self) -> bool {
        let base = |address: usize| {
            let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
            // SAFETY: `dladdr` takes any address, and all zeros is a valid `Dl_info`.
            unsafe {
                libc::dladdr(address as *const c_void, info.as_mut_ptr());
                info.assume_init().dli_fbase
            }
        };
        // SAFETY: it has no precondition.
        base(self.0) == base(unsafe { libc::getauxval(libc::AT_PHDR) } as usize)
    }

    /// Runs `handler` when this is unloaded or the process exits, before every handler added earlier.
    pub fn at_close<F: FnOnce() + Send + 'static>(self, handler: F) {
        unsafe extern "C" fn run<F: FnOnce()>(handler: *mut c_void) {
            // SAFETY: it is the box made below, and a handler runs once.
            super::contained(unsafe { Box::from_raw(handler.cast::<F>()) });
        }
        // SAFETY: a library that binds to this copy's symbols keeps this copy loaded.
        unsafe {
            __cxa_atexit(run::<F>, Box::into_raw(Box::new(handler)).cast(), self.0 as *mut c_void)
        };
    }
}

/// Runs `work` on a new thread and waits for it; nothing if no thread can be had.
///
/// `std::thread` would leave a thread-local destructor on the calling thread.
pub fn on_helper_thread<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    extern "C" fn start(task: *mut c_void) -> *mut c_void {
        // SAFETY: it points at `task` below, which outlives the thread.
        (unsafe { &mut *task.cast::<&mut dyn FnMut()>() })();
        ptr::null_mut()
    }
    let (mut work, mut outcome) = (Some(work), None);
    let mut task: &mut dyn FnMut() =
        &mut || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
    let mut thread = MaybeUninit::uninit();
    // SAFETY: the thread is joined before anything that it borrows goes away.
    unsafe {
        if libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start, (&raw mut task).cast())
            == 0
        {
            libc::pthread_join(thread.assume_init(), ptr::null_mut());
        }
    }
    Some(outcome?.unwrap_or_else(|panic| resume_unwind(panic)))
}

pub fn host_name() -> Name {
    let mut buffer = [0_u8; 256];
    // SAFETY: the length leaves the last byte zero.
    unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len() - 1) };
    CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes().into()
}
