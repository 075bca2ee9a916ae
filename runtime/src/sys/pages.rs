//! Host memory that a GPU writes while we read it.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::{io, ptr, slice};

use super::Address;
use super::error::{Error, Result, Status};

/// Zeroed, and left out of a forked child.
pub struct Pages {
    start: Address,
    size: usize,
}

impl Pages {
    pub fn new(size: usize) -> Result<Self> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is a new one.
        unsafe {
            let start = libc::mmap(ptr::null_mut(), size, access, kind, -1, 0);
            if start == libc::MAP_FAILED {
                let why = format!("no memory for {size} bytes: {}", io::Error::last_os_error());
                return Err(Error::new(Status::Internal, why));
            }
            // After a fork, our next write would move us to a copy that the GPU does not see.
            libc::madvise(start, size, libc::MADV_DONTFORK);
            libc::madvise(start, size, libc::MADV_HUGEPAGE);
            Ok(Self { start: start as Address, size })
        }
    }

    pub fn address(&self) -> Address {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The GPU must be done with them.
    pub fn bytes(&self, offset: usize, size: usize) -> &[u8] {
        // SAFETY: the range is in the mapping.
        unsafe { slice::from_raw_parts(self.at(offset, size, 1) as *const u8, size) }
    }

    /// A copy of whole words, which the GPU may be writing.
    pub fn copy(&self, offset: usize, size: usize) -> Vec<u8> {
        let words = (offset..offset + size).step_by(4).map(|at| self.half_word(at));
        words.flat_map(|word| word.load(Ordering::Relaxed).to_le_bytes()).collect()
    }

    pub fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: it is in the mapping, and aligned.
        unsafe { AtomicU64::from_ptr(self.at(offset, 8, 8) as *mut u64) }
    }

    pub fn half_word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: as above.
        unsafe { AtomicU32::from_ptr(self.at(offset, 4, 4) as *mut u32) }
    }

    fn at(&self, offset: usize, size: usize, alignment: usize) -> Address {
        assert!(offset + size <= self.size && offset.is_multiple_of(alignment));
        self.start + offset
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from the mapping any more.
        unsafe { libc::munmap(self.start as _, self.size) };
    }
}
