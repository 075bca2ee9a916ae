//! The table that the plugin left in a host object. It is good until its library is unloaded.

use std::slice;

use devshadow_formats::abi;
use devshadow_formats::manifest::Language;

use super::Address;
use super::gpu::RuntimeApi;
use super::memory::HostMemory;
use super::process::Dso;

/// Used only under a lease on its unit, which holds off the unloading.
#[derive(Clone, Copy)]
pub struct HostTable(pub &'static abi::UnitTable);

// SAFETY: the table is constant.
unsafe impl Send for HostTable {}
// SAFETY: as above.
unsafe impl Sync for HostTable {}

impl HostTable {
    /// If not, only [`Self::record`] may be called.
    pub fn is_of_this_release(&self) -> bool {
        self.0.format == abi::UNIT_FORMAT
    }

    pub fn record(&self) -> &[u8] {
        // SAFETY: the plugin wrote both fields.
        unsafe { slice::from_raw_parts(self.0.record, self.0.record_size) }
    }

    pub fn dso(&self) -> Dso {
        Dso(self.0.dso as usize)
    }

    pub fn is_relocatable(&self) -> bool {
        self.0.is_relocatable != 0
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

    /// `index` counts the manifest's variables.
    fn row(&self, index: usize) -> &abi::VariableRow {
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

    /// The host's half of a tool's variable, or zero. The tool knows what it points to.
    pub fn host_half(&self, index: usize) -> Address {
        self.row(index).host as Address
    }

    /// Nothing unless the unit needs nothing of the library.
    pub fn passive_language(&self) -> Option<Language> {
        let language = if self.0.is_hip == 0 { Language::Cuda } else { Language::Hip };
        (self.0.is_passive != 0).then_some(language)
    }
}
