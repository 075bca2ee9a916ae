//! The boundary with C: what calls in, what is called, and all of this crate's `unsafe`.

#![allow(unsafe_code)]

mod c_api;
mod gpu;
mod lock;
mod process;
mod raw_unit;
mod wrappers;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use c_api::Callback;
pub use gpu::{Address, Gpu, Stream};
pub use lock::Lock;
pub use process::{Dso, host_name, on_helper_thread};
pub use raw_unit::RawUnit;

/// Runs work that C called for and cannot be told the outcome of. A panic has printed its message.
fn contained(work: impl FnOnce()) {
    _ = catch_unwind(AssertUnwindSafe(work));
}
