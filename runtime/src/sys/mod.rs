//! What this library calls: the C library, the GPU runtimes, and the tables in host objects.

#![allow(unsafe_code)]

pub mod callback;
pub mod error;
pub mod gpu;
pub mod host_table;
pub mod loader;
pub mod lock;
pub mod memory;
pub mod pages;
pub mod process;
pub mod signals;
pub mod thread;
pub mod ubsan;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// On the device or the host; only the GPU runtime looks behind it.
pub type Address = usize;

/// Runs work that C called for. After a panic, which has printed its message, there is no result.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
