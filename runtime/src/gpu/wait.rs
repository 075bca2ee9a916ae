//! Waits that end.

use std::time::{Duration, Instant};

use crate::sys::gpu::Marker;

/// Asks until the answer is yes or `limit` has passed, and returns the last answer.
pub fn poll(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    const LONGEST_PAUSE: Duration = Duration::from_millis(5);
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() >= limit {
            return false;
        }
        std::thread::sleep((start.elapsed() / 8).min(LONGEST_PAUSE));
    }
    true
}

pub fn wait_for_marker(marker: Marker, limit: Duration) -> bool {
    let is_done = poll(limit, || marker.is_done());
    marker.destroy();
    is_done
}
