//! Facing the fuzzer: the host code that stands for a unit's sites, and the end of each input.

use std::ffi::c_int;

use devshadow_formats::feedback;

use crate::exports::linking::{as_wrapper, linked};
use crate::exports::{Call, announce};
use crate::sys::Address;
use crate::sys::error::die;
use crate::sys::host_table::HostTable;

/// It is good until its unit is released, and takes the sites of its own variable.
#[derive(Clone, Copy)]
pub struct Replay(feedback::Replay);

impl Replay {
    /// Nothing for a variable with no sites.
    pub fn of(table: &HostTable, variable: usize) -> Option<Self> {
        // SAFETY: the host half of either of the tool's variables is such a function, or null.
        unsafe {
            std::mem::transmute::<Address, Option<feedback::Replay>>(table.host_half(variable))
        }
        .map(Self)
    }

    pub fn edge(self, site: usize) {
        // SAFETY: the function has a block for the site.
        unsafe { self.0(site, 0, 0, 0) }
    }

    /// A stray write of a kernel's can leave any width.
    pub fn comparison(self, site: usize, width: u8, left: u64, right: u64) {
        if [1, 2, 4, 8].contains(&width) {
            // SAFETY: as above, and there is a hook for the width.
            unsafe { self.0(site, width.into(), left, right) }
        }
    }
}

/// Runs the harness, and waits for its kernels. libFuzzer takes an `abort` for a crash, and saves the input.
extern "C" fn test_one_input(data: *const u8, size: usize) -> c_int {
    let harness =
        linked!(weak "__real_LLVMFuzzerTestOneInput" as extern "C" fn(*const u8, usize) -> c_int);
    let verdict = harness.unwrap_or_else(|| die("no linked file defines `LLVMFuzzerTestOneInput`"))(
        data, size,
    );
    if announce(Call::Settle) != 0 {
        std::process::abort();
    }
    verdict
}

as_wrapper!("LLVMFuzzerTestOneInput", test_one_input);
