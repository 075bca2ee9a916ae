//! What this library calls: the C library, the GPU runtimes, and the tables in host objects.

#![allow(unsafe_code)]

pub mod callback;
pub mod error;
pub mod exit_status;
pub mod fatal;
pub mod gpu;
pub mod host_table;
pub mod loader;
pub mod lock;
pub mod memory;
pub mod nvrtc;
pub mod pages;
pub mod process;
pub mod signals;
pub mod stack;
pub mod thread;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// On the device or the host; only the GPU runtime looks behind it.
pub type Address = usize;

/// Runs work that C called for. After a panic there is no result. A value or a finding may then be
/// missing, so the process must not pass for a clean run.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    if outcome.is_err() {
        error::say(
            "devshadow: error: this is a bug in devshadow, and the run's results are incomplete\n  help: please report it with the message above\n",
        );
        exit_status::fail(1);
    }
    outcome.ok()
}
