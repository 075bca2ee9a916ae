//! The tool's own functions, and the structure in which it gets variables.

use std::ffi::{c_char, c_int};
use std::ptr;

use devshadow_formats::dump::stream::Moment;

/// `devshadow_variable`.
#[repr(C)]
pub struct Described {
    pub handle: u64,
    pub name: *const c_char,
    pub symbol: *const c_char,
    pub unit: *const c_char,
    pub size: usize,
    pub kind: c_int,
}

pub type LastRead = unsafe extern "C" fn(c_int, c_int, usize);
pub type UnitLoaded = unsafe extern "C" fn(*const Described, usize, usize);

/// A function and the pointer to give it, which the tool has not taken back.
#[derive(Clone, Copy)]
pub enum Callback {
    LastRead(LastRead, usize),
    UnitLoaded(UnitLoaded, usize),
}

impl Callback {
    pub fn is_for_last_read(&self) -> bool {
        matches!(self, Self::LastRead(..))
    }

    pub fn tell_of_last_read(self, moment: Moment, device: i32) {
        if let Self::LastRead(function, user) = self {
            // SAFETY: the tool gave us both.
            unsafe { function(moment as c_int, device, user) }
        }
    }

    pub fn tell_of_unit(self, variables: &[Described]) {
        if let Self::UnitLoaded(function, user) = self {
            // SAFETY: as above.
            unsafe { function(variables.as_ptr(), variables.len(), user) }
        }
    }
}

impl PartialEq for Callback {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::LastRead(f, a), Self::LastRead(g, b)) => ptr::fn_addr_eq(f, g) && a == b,
            (Self::UnitLoaded(f, a), Self::UnitLoaded(g, b)) => ptr::fn_addr_eq(f, g) && a == b,
            _ => false,
        }
    }
}
