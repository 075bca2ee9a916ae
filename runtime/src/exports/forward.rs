//! Handing every call to the library that `devshadow run` has preloaded, so that one copy has the state.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use devshadow_formats::abi::{self, EXPORTED};

use crate::sys::Address;
use crate::sys::loader::{self, Library};

static TARGETS: [AtomicUsize; EXPORTED.len()] = [const { AtomicUsize::new(0) }; EXPORTED.len()];
static HAS_LOOKED: AtomicBool = AtomicBool::new(false);

/// Starts an exported function: returns what the preloaded library's does, if there is one.
macro_rules! forward {
    ($name:ident($($argument:ident),*)) => {
        if let Some(target) = $crate::exports::forward::target(const { $crate::exports::forward::index(stringify!($name)) }) {
            // SAFETY: it is this same function, and an exported signature never changes.
            return unsafe {
                std::mem::transmute::<usize, unsafe extern "C" fn($(forward!(@any $argument)),*) -> _>(target)($($argument),*)
            };
        }
    };
    (@any $argument:ident) => { _ };
}

pub(crate) use forward;

pub const fn index(name: &str) -> usize {
    let mut index = 0;
    while !EXPORTED[index].eq_ignore_ascii_case(name) {
        index += 1;
    }
    index
}

pub fn target(index: usize) -> Option<Address> {
    look();
    Some(TARGETS[index].load(Ordering::Relaxed)).filter(|&address| address != 0)
}

pub fn is_preloaded() -> bool {
    target(0).is_some()
}

/// A constructor calls this, so that no later call needs the dynamic loader.
pub fn look() {
    if HAS_LOOKED.load(Ordering::Acquire) {
        return;
    }
    let is_other =
        |&mark: &Address| loader::file_at(mark) != loader::file_at(&raw const TARGETS as Address);
    if let Some(library) =
        Library::ANY.symbol(abi::PRELOADED).filter(is_other).and_then(Library::holding)
    {
        for (target, name) in TARGETS.iter().zip(EXPORTED) {
            let address = CString::new(*name).ok().and_then(|name| library.symbol(&name));
            target.store(address.unwrap_or(0), Ordering::Relaxed);
        }
    }
    HAS_LOOKED.store(true, Ordering::Release);
}
