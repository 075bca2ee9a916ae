//! Giving out our hooks where a program asks the driver for a function by name.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sys::Address;

/// The newest driver API whose signatures the hooks were checked against.
pub const KNOWN_VERSION: i32 = 13050;
/// The flag that asks for the form in which stream zero is the thread's own.
pub const PER_THREAD_STREAM: u64 = 2;

/// The versions from which `cuGetProcAddress` gives a name's `_v2`, and then its `_v3`.
const LATER_FORMS: &[(&str, &[i32])] = &[
    ("cuCtxDestroy", &[4000]),
    ("cuCtxSynchronize", &[13000]),
    ("cuDevicePrimaryCtxRelease", &[11000]),
    ("cuDevicePrimaryCtxReset", &[11000]),
    ("cuGetProcAddress", &[12000]),
    ("cuGraphAddKernelNode", &[12000]),
    ("cuGraphAddNode", &[12030, 13040]),
    ("cuMemAlloc", &[3020]),
    ("cuMemAllocHost", &[3020]),
    ("cuMemAllocPitch", &[3020]),
    ("cuMemFree", &[3020]),
    ("cuMemGetInfo", &[3020]),
    ("cuMemHostRegister", &[6050]),
    ("cuMemcpy2D", &[3020]),
    ("cuMemcpy2DUnaligned", &[3020]),
    ("cuMemcpy3D", &[3020]),
    ("cuMemcpyAtoH", &[3020]),
    ("cuMemcpyDtoH", &[3020]),
    ("cuStreamBeginCapture", &[10010]),
];

/// A function of ours that stands in front of the one with its name.
pub struct Hook {
    pub name: &'static CStr,
    ours: *const (),
    real: AtomicUsize,
}

// SAFETY: `ours` is a function.
unsafe impl Sync for Hook {}

impl Hook {
    /// `name` ends with a NUL.
    pub const fn new(name: &'static str, ours: *const ()) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!() };
        Self { name, ours, real: AtomicUsize::new(0) }
    }

    pub fn ours(&self) -> Address {
        self.ours as Address
    }

    /// Takes `function` for the real one, unless one is known. Returns the one that it has.
    pub fn adopt(&self, function: Address) -> Address {
        let swap = self.real.compare_exchange(0, function, Ordering::AcqRel, Ordering::Acquire);
        swap.map_or_else(|known| known, |_| function)
    }

    pub fn adopted(&self) -> Option<Address> {
        Some(self.real.load(Ordering::Acquire)).filter(|&real| real != 0)
    }

    /// Puts itself in the place of the real function.
    pub fn replace(&self, function: &mut Address) {
        if ![0, self.ours()].contains(function) {
            self.adopt(std::mem::replace(function, self.ours()));
        }
    }
}

/// The hook for what the driver has just given for `name`, `version` and `flags`.
///
/// # Safety
/// `name` must be a string.
pub unsafe fn hook_for(
    name: *const c_char,
    version: i32,
    flags: u64,
    named: impl Fn(&[u8]) -> Option<&'static Hook>,
) -> Option<&'static Hook> {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let changes = LATER_FORMS.iter().find(|(it, _)| *it == name).map_or(&[][..], |it| it.1);
    let plain = match changes.iter().filter(|&&since| version >= since).count() {
        0 => name.into_owned(),
        count => format!("{name}_v{}", count + 1),
    };
    let per_thread =
        ["_ptsz", "_ptds", "_spt"].into_iter().filter(|_| flags & PER_THREAD_STREAM != 0);
    per_thread.chain([""]).find_map(|suffix| named(format!("{plain}{suffix}").as_bytes()))
}
