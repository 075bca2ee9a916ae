//! Copies that are done when they return.

use crate::sys::Address;
use crate::sys::error::Result;
use crate::sys::gpu::{Calls, Stream};
use crate::sys::pages::Pages;

/// It is waited for even after a failure, so that it does not outlive its buffer.
fn copy(gpu: &dyn Calls, to: Address, from: Address, size: usize, stream: Stream) -> Result {
    gpu.start_copy(to, from, size, stream).and(gpu.wait_for(stream))
}

pub fn read(gpu: &dyn Calls, from: Address, out: &mut [u8], stream: Stream) -> Result {
    copy(gpu, out.as_mut_ptr() as Address, from, out.len(), stream)
}

pub fn write(gpu: &dyn Calls, to: Address, bytes: &[u8], stream: Stream) -> Result {
    copy(gpu, to, bytes.as_ptr() as Address, bytes.len(), stream)
}

pub fn zero(gpu: &dyn Calls, to: Address, size: usize, stream: Stream) -> Result {
    gpu.start_zeroing(to, size, stream)?;
    gpu.wait_for(stream)
}

/// Runs `work` with a stream that waits for none of the program's.
pub fn aside<T>(gpu: &dyn Calls, work: impl FnOnce(Stream) -> Result<T>) -> Result<T> {
    let stream = gpu.create_stream()?;
    let outcome = work(stream);
    _ = gpu.destroy_stream(stream);
    outcome
}

/// Pins host memory if it is not yet, and returns the current context's address for it.
pub fn pin(gpu: &dyn Calls, host: Address, size: usize) -> Result<Address> {
    const ALREADY_PINNED: i32 = 712;
    match gpu.pin(host, size) {
        Err(error) if error.code != ALREADY_PINNED => Err(error),
        _ => gpu.address_on_device(host),
    }
}

/// Host memory that a context can write to.
pub struct Mapped {
    pub pages: Pages,
    pub on_device: Address,
}

impl Mapped {
    pub fn new(gpu: &dyn Calls, size: usize) -> Result<Self> {
        let pages = Pages::new(size)?;
        Ok(Self { on_device: pin(gpu, pages.address(), size)?, pages })
    }

    /// Must come before it is dropped, unless CUDA has ended its context.
    pub fn unpin(&self, gpu: &dyn Calls) {
        _ = gpu.unpin(self.pages.address());
    }
}
