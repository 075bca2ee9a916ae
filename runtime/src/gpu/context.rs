//! Contexts: each has a copy of its own of every device variable.

use devshadow_formats::manifest::Language;

use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::{Calls, Driver, RawContext, Stream};
use crate::sys::thread::{self, ThreadMode};

/// `DEVSHADOW_CURRENT_DEVICE`.
const CURRENT_DEVICE: i32 = -1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context {
    pub language: Language,
    pub device: i32,
    /// For one that the program made, its identity and handle. Nothing for the device's primary
    /// context, which is the runtime's and outlives resets.
    pub own: Option<(u64, RawContext)>,
}

/// A context, as it is until its next reset.
#[derive(Clone, Copy)]
pub struct Place {
    pub context: Context,
    /// Only CUDA's driver can tell.
    pub identity: Option<u64>,
}

impl Context {
    pub fn primary(language: Language, device: i32) -> Self {
        Self { language, device, own: None }
    }

    /// What a `device` argument of the C API stands for on this thread.
    pub fn named(gpu: &dyn Calls, device: i32) -> Result<Self> {
        let current = driver_for(gpu).and_then(|driver| Place::of(driver, Stream::DEFAULT));
        match current.map(|place| place.context) {
            Some(current) if [CURRENT_DEVICE, current.device].contains(&device) => Ok(current),
            _ if device == CURRENT_DEVICE => {
                Ok(Self::primary(gpu.language(), gpu.current_device()?))
            }
            _ => Ok(Self::primary(gpu.language(), device)),
        }
    }

    pub fn is_named_by(self, device: i32) -> bool {
        [CURRENT_DEVICE, self.device].contains(&device)
    }
}

impl Place {
    /// Where work in `stream` runs. Nothing while the thread has no context.
    pub fn of(driver: Driver, stream: Stream) -> Option<Self> {
        let raw = driver.context_of(stream)?;
        let device = driver.with_current(raw, || driver.current_device()).ok()?;
        let primary = driver.primary(device);
        if primary == Some(raw) || driver.green_context_of(stream).is_some() {
            return Some(Self::of_primary(driver, device));
        }
        let identity = driver.identity(raw).ok()?;
        let context = Context { language: Language::Cuda, device, own: Some((identity, raw)) };
        Some(Self { context, identity: Some(identity) })
    }

    pub fn of_primary(driver: Driver, device: i32) -> Self {
        let identity = driver.primary(device).and_then(|raw| driver.identity(raw).ok());
        Self { context: Context::primary(Language::Cuda, device), identity }
    }

    /// Whether it was reset or destroyed. One that has had a fault is still there.
    pub fn is_gone(self) -> bool {
        const INVALID: i32 = 201;
        const DESTROYED: i32 = 709;
        let Some((driver, identity)) = Driver::known().zip(self.identity) else { return false };
        let raw =
            self.context.own.map(|(_, raw)| raw).or_else(|| driver.primary(self.context.device));
        raw.is_none_or(|raw| match driver.identity(raw) {
            Ok(now) => now != identity,
            Err(status) => [INVALID, DESTROYED].contains(&status),
        })
    }
}

fn driver_for(gpu: &dyn Calls) -> Option<Driver> {
    (gpu.language() == Language::Cuda).then(Driver::find).flatten()
}

/// Runs `work` with `context` current, and with the thread's last error kept for the program.
///
/// An error cannot be put back, so while one is pending another thread does the work.
pub fn within<T: Send>(
    gpu: &dyn Calls,
    context: Context,
    stream: Stream,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if thread::mode().works_alone || !gpu.has_pending_error() {
        return enter(gpu, context, work);
    }
    // HIP before ROCm 7 would forget the error here, but only this thread can name its stream.
    if stream.is_per_thread() {
        gpu.wait_for(stream)?;
    }
    let outcome = thread::on_helper(|| enter(gpu, context, work));
    outcome.unwrap_or_else(|| Err(Error::new(Status::Internal, "cannot start a thread")))
}

/// Runs `work` on this thread with `context` current.
pub fn enter<T>(gpu: &dyn Calls, context: Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let mode = ThreadMode { is_own_call: true, ..thread::mode() };
    let work = || mode.run(|| beside_captures(gpu, work));
    // This also starts the runtime, and with it the driver.
    let current = gpu.current_device()?;
    if let Some(driver) = driver_for(gpu) {
        let raw = match context.own.map(|(_, raw)| raw).or_else(|| driver.primary(context.device)) {
            Some(raw) => raw,
            None => driver.start_primary(context.device)?,
        };
        return driver.with_current(raw, work);
    }
    if current == context.device {
        return work();
    }
    gpu.set_device(context.device)?;
    let outcome = work();
    gpu.set_device(current).and(outcome)
}

/// In the usual mode, an allocation or a wait on any thread breaks every capture in progress.
fn beside_captures<T>(gpu: &dyn Calls, work: impl FnOnce() -> Result<T>) -> Result<T> {
    const RELAXED: i32 = 2;
    let mut mode = RELAXED;
    // A runtime that cannot do this is from before captures.
    let was_exchanged = gpu.exchange_capture_mode(&mut mode).is_ok();
    let outcome = work();
    if was_exchanged {
        _ = gpu.exchange_capture_mode(&mut mode);
    }
    outcome
}
