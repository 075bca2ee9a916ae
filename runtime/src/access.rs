//! Reading, writing and zeroing one variable, without disturbing the caller's thread.

use std::cell::Cell;

use devshadow_formats::manifest::{Kind, Language};

use crate::error::{Error, Result, Status};
use crate::registry::{self, Located};
use crate::sys::{self, Address, Gpu, RawUnit, Stream};

pub const CURRENT_DEVICE: i32 = -1;

thread_local! {
    /// A last read may run inside `dlclose`, whose lock a helper thread could wait on for ever.
    pub static NO_HELPER_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub enum Operation<'a> {
    Read(&'a mut [u8]),
    Write(&'a [u8]),
    Zero,
}

/// A part of a variable, known to lie within it.
pub struct Range {
    located: Located,
    offset: usize,
    size: usize,
}

pub fn range(handle: u64, offset: usize, size: usize) -> Result<Range> {
    let located = registry::locate(handle)?;
    let variable = located.variable();
    if offset.checked_add(size).is_none_or(|end| end as u64 > variable.size) {
        let message = format!(
            "`{}` has {} bytes, so {size} at offset {offset} is outside it",
            variable.name, variable.size
        );
        return Err(Error::new(Status::Argument, message));
    }
    Ok(Range { located, offset, size })
}

impl Range {
    pub fn whole(located: Located) -> Self {
        Self { size: located.variable().size as usize, offset: 0, located }
    }

    pub fn apply(&self, operation: Operation, device: i32, stream: Stream) -> Result {
        let (located, offset) = (&self.located, self.offset);
        let outcome = located.unit.with(|raw, gpu| {
            if located.variable().kind != Kind::Pinned {
                return on_device(gpu, device, stream, || {
                    let address = address(located, raw, gpu)? + offset;
                    match operation {
                        Operation::Read(out) => gpu.read(address, out, stream),
                        Operation::Write(bytes) => gpu.write(address, bytes, stream),
                        Operation::Zero => gpu.zero(address, self.size, stream),
                    }
                });
            }
            // A pinned variable outlives a failed device, so waiting for that may fail.
            _ = on_device(gpu, device, stream, || gpu.wait_for(stream));
            let storage = raw.pinned_storage(located.index);
            match operation {
                Operation::Read(out) => storage.read(offset, out),
                Operation::Write(bytes) => storage.write(offset, bytes),
                Operation::Zero => storage.write(offset, &vec![0; self.size]),
            }
            Ok(())
        });
        outcome
            .map_err(|error| error.while_doing(format_args!("reach `{}`", located.variable().name)))
    }
}

/// Where a device or managed variable is, as the current device sees it.
pub fn address(located: &Located, raw: &RawUnit, gpu: Gpu) -> Result<Address> {
    if (located.variable().kind, located.unit.language()) != (Kind::Managed, Language::Hip) {
        return gpu.symbol_address(raw.shadow(located.index));
    }
    let address = Some(raw.managed_address(located.index)).filter(|&address| address != 0);
    address.ok_or_else(|| Error::new(Status::Gpu, "HIP could not allocate it"))
}

/// Runs `work` with `device` current.
///
/// Both the current device and the last error belong to a thread, and neither
/// can be put back: an error cannot be set, and setting a device makes a context
/// on it. So where either is at stake, another thread does the work.
pub fn on_device<T: Send>(
    gpu: Gpu,
    device: i32,
    stream: Stream,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let has_error = gpu.has_pending_error();
    if !has_error && device == CURRENT_DEVICE {
        return work();
    }
    // HIP forgets its last error at any call, so with one pending it is not asked for the device.
    let current = match gpu.language() {
        Language::Hip if has_error && device != CURRENT_DEVICE => None,
        _ => Some(gpu.current_device()?),
    };
    let device = if device == CURRENT_DEVICE { current.unwrap_or(0) } else { device };
    if current == Some(device) && (!has_error || NO_HELPER_THREAD.get()) {
        return work();
    }
    if NO_HELPER_THREAD.get() {
        let outcome = gpu.set_device(device).and_then(|()| work());
        return current.map_or(Ok(()), |current| gpu.set_device(current)).and(outcome);
    }
    if stream.is_per_thread() && current == Some(device) {
        gpu.wait_for(stream)?;
    }
    let outcome = sys::on_helper_thread(|| gpu.set_device(device).and_then(|()| work()));
    outcome.unwrap_or_else(|| Err(Error::new(Status::Internal, "cannot start a thread")))
}
