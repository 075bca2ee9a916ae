//! Whether kernels are running.
//!
//! Most counts are differences of others. If they are read while a kernel is half-way, the lines
//! that it has not reached seem to have run.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use devshadow_formats::manifest::Language;

use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::state::Shared;
use crate::sys::gpu::{Driver, Stream};

/// The one stream that has had launches which may not have ended.
static BUSY: AtomicUsize = AtomicUsize::new(NONE);
const NONE: usize = usize::MAX;
const SEVERAL: usize = usize::MAX - 1;

fn key(stream: Stream) -> usize {
    stream.created().unwrap_or(0)
}

pub fn note_launch(stream: Stream) {
    match BUSY.load(Ordering::Relaxed) {
        NONE => BUSY.store(key(stream), Ordering::Relaxed),
        busy if busy == SEVERAL || busy == key(stream) => {}
        _ => BUSY.store(SEVERAL, Ordering::Relaxed),
    }
}

/// The program has seen the end of this stream's work, or of all.
pub fn note_end(stream: Option<Stream>) {
    if stream.is_none_or(|stream| BUSY.load(Ordering::Relaxed) == key(stream)) {
        BUSY.store(NONE, Ordering::Relaxed);
    }
}

/// Whether no launch has been made since the GPU was last known to be idle.
pub fn is_still() -> bool {
    BUSY.load(Ordering::Relaxed) == NONE
}

/// Asks the driver if it can tell. Otherwise goes by the program's launches and waits.
pub fn is_idle(context: Context) -> bool {
    /// An idle GPU takes some microseconds to pass a marker, and longer if processes share it.
    const PATIENCE: Duration = Duration::from_millis(2);
    let driver = Driver::known().filter(|it| context.language == Language::Cuda && it.can_mark());
    let ask = |driver: Driver| {
        BUSY.store(NONE, Ordering::Relaxed);
        let passes = || Ok(gpu::wait_for_marker(driver.mark()?, PATIENCE));
        if !gpu::enter(&driver, context, passes).unwrap_or(false) {
            BUSY.store(SEVERAL, Ordering::Relaxed);
        }
    };
    // A marker would break a capture.
    Shared.quietly(Duration::ZERO, |is_quiet| driver.filter(|_| is_quiet).map(ask));
    is_still()
}
