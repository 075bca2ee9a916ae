//! The table that the plugin left in a host object. It is good until its library is unloaded.

use std::slice;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use devshadow_formats::abi;
use devshadow_formats::manifest::Language;

use super::Address;
use super::gpu::RuntimeApi;
use super::memory::HostMemory;
use super::process::Dso;

/// Used only under a lease on its unit, which holds off the unloading.
#[derive(Clone, Copy)]
pub struct HostTable(pub &'static abi::Unit);

// SAFETY: the table is constant.
unsafe impl Send for HostTable {}
// SAFETY: as above.
unsafe impl Sync for HostTable {}

impl HostTable {
    pub fn version(&self) -> u64 {
        self.0.version
    }

    pub fn record(&self) -> &[u8] {
        // SAFETY: the plugin wrote both fields.
        unsafe { slice::from_raw_parts(self.0.record, self.0.record_size) }
    }

    pub fn dso(&self) -> Dso {
        Dso(self.0.dso as usize)
    }

    pub fn is_relocatable(&self) -> bool {
        self.0.relocatable != 0
    }

    pub fn address(&self) -> Address {
        std::ptr::from_ref(self.0) as Address
    }

    pub fn runtime(&self, language: Language) -> RuntimeApi<'_> {
        // SAFETY: the plugin always emits the table of functions.
        RuntimeApi::new(unsafe { &*self.0.api }, language)
    }

    pub fn gather_kernel(&self) -> Option<Address> {
        (!self.0.gather.is_null()).then_some(self.0.gather as Address)
    }

    /// `index` counts the manifest's variables, then the two rows of its profile.
    fn row(&self, index: usize) -> &abi::Row {
        // SAFETY: the plugin emits a row for each of those.
        unsafe { &*self.0.rows.add(index) }
    }

    pub fn shadow(&self, index: usize) -> Address {
        self.row(index).shadow as Address
    }

    pub fn pinned_storage(&self, index: usize) -> HostMemory {
        HostMemory(self.row(index).host as Address)
    }

    pub fn managed_address(&self, index: usize) -> Address {
        // SAFETY: a managed variable's row points at its slot.
        unsafe { self.row(index).host.cast::<Address>().read_volatile() }
    }

    /// Nothing unless the unit needs nothing of the library.
    pub fn passive_language(&self) -> Option<Language> {
        // SAFETY: the version says that the table goes on.
        let unit = (self.version() == 3)
            .then(|| unsafe { &*(self.address() as *const abi::PassiveUnit) })?;
        Some(if unit.is_hip == 0 { Language::Cuda } else { Language::Hip })
    }

    fn profiled(&self) -> Option<&abi::ProfiledUnit> {
        // SAFETY: the version says that the table goes on.
        (self.version() == 2).then(|| unsafe { &*(self.address() as *const abi::ProfiledUnit) })
    }

    /// The indices are those of the manifest's profile, which was validated.
    pub fn add_to_counter(&self, function: usize, counter: usize, count: u64) {
        let profiled = self.profiled();
        // SAFETY: the plugin lists each function's counters and bits, and host code may be adding too.
        unsafe {
            let bias = |pointer: *const isize| pointer.as_ref().copied().unwrap_or(0);
            if let Some(unit) = profiled
                && let bitmap = &*unit.bitmaps.add(function)
                && let Some(bit) = counter.checked_sub(bitmap.first_counter as usize)
            {
                assert!(!bitmap.bits.is_null());
                let byte = bitmap.bits.wrapping_byte_offset(bias(unit.bitmap_bias)).add(bit / 8);
                AtomicU8::from_ptr(byte).fetch_or(1 << (bit % 8), Ordering::Relaxed);
                return;
            }
            let counters = *self.0.counters.add(function);
            assert!(!counters.is_null());
            let moved =
                counters.wrapping_byte_offset(profiled.map_or(0, |it| bias(it.counter_bias)));
            AtomicU64::from_ptr(moved.add(counter)).fetch_add(count, Ordering::Relaxed);
        }
    }
}
