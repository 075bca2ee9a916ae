//! Host memory that others own or write: pinned variables, and images that are being loaded.

use std::alloc::{self, Layout};
use std::ffi::CStr;
use std::slice;

use devshadow_formats::loaded;

use super::Address;

/// Host memory that a kernel may be writing at any time.
#[derive(Clone, Copy)]
pub struct HostMemory(pub(super) Address);

impl HostMemory {
    pub fn address(self) -> Address {
        self.0
    }

    /// The caller has checked the range against the variable's size.
    pub fn read(self, offset: usize, out: &mut [u8]) {
        // SAFETY: the range lies in the variable.
        unsafe { out.as_mut_ptr().copy_from((self.0 + offset) as *const u8, out.len()) }
    }

    pub fn write(self, offset: usize, bytes: &[u8]) {
        // SAFETY: as above.
        unsafe { bytes.as_ptr().copy_to((self.0 + offset) as *mut u8, bytes.len()) }
    }

    pub fn zero(self, offset: usize, size: usize) {
        // SAFETY: as above.
        unsafe { ((self.0 + offset) as *mut u8).write_bytes(0, size) }
    }
}

/// Zeroed storage for a pinned variable that has no host code.
pub struct Allocation(Address, Layout);

impl Allocation {
    pub fn new(size: usize, alignment: usize) -> Option<Self> {
        // Pages of its own, since they are pinned whole.
        const PAGE: usize = 4096;
        let layout = Layout::from_size_align(size.max(1), alignment.max(PAGE)).ok()?.pad_to_align();
        // SAFETY: the size is not zero.
        let address = unsafe { alloc::alloc_zeroed(layout) } as Address;
        (address != 0).then(|| Self(address, layout))
    }

    pub fn memory(&self) -> HostMemory {
        HostMemory(self.0)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.0 as *mut u8, self.1) }
    }
}

/// An image that a GPU driver has just accepted.
pub struct LoadedImage(Address);

impl LoadedImage {
    /// # Safety
    /// `address` must be such an image, or a compiler's wrapper of one, for as long as this lives.
    pub unsafe fn at(address: Address) -> Self {
        const WRAPPERS: [u64; 2] = [0x4662_43B1, 0x4849_5046];
        use loaded::Memory;
        let start = Self(address);
        if WRAPPERS.contains(&start.number(0, 4)) {
            Self(start.number(8, 8) as Address)
        } else {
            start
        }
    }

    pub fn address(&self) -> Address {
        self.0
    }

    pub fn contents(&self) -> devshadow_formats::Result<&[u8]> {
        Ok(match loaded::size(self)? {
            Some(size) => loaded::Memory::bytes(self, 0, size),
            // SAFETY: the driver took it for PTX, which ends with a NUL.
            None => unsafe { CStr::from_ptr(self.0 as _) }.to_bytes(),
        })
    }
}

impl loaded::Memory for LoadedImage {
    fn bytes(&self, offset: u64, size: u64) -> &[u8] {
        // SAFETY: callers go only as far as the headers say, which the driver has trusted too.
        unsafe { slice::from_raw_parts((self.0 + offset as usize) as *const u8, size as usize) }
    }
}
