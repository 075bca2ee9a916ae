//! Adding the device's counts to the counters that the host's profile runtime writes out.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use devshadow_formats::profile::HostCounters;

use crate::sys::host_table::HostTable;

/// `slots` is the index of the unit's slots. The other indices are those of its profile, which was validated.
pub fn add(table: &HostTable, slots: usize, function: usize, counter: usize, count: u64) {
    // SAFETY: the plugin lists each function's counters and bits, and host code may be adding too.
    unsafe {
        let host = (table.host_half(slots) as *const HostCounters)
            .as_ref()
            .expect("slots have a host half");
        let function = &*host.functions.add(function);
        let bias = |pointer: *const isize| pointer.as_ref().copied().unwrap_or(0);
        match counter.checked_sub(function.first_bit as usize) {
            Some(bit) => {
                assert!(!function.bits.is_null());
                let byte = function.bits.wrapping_byte_offset(bias(host.bitmap_bias)).add(bit / 8);
                AtomicU8::from_ptr(byte).fetch_or(1 << (bit % 8), Ordering::Relaxed);
            }
            None => {
                assert!(!function.counters.is_null());
                let counters = function.counters.wrapping_byte_offset(bias(host.counter_bias));
                AtomicU64::from_ptr(counters.add(counter)).fetch_add(count, Ordering::Relaxed);
            }
        }
    }
}
