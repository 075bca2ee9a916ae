//! What calls this library: host objects, tools, and the hooks in front of the GPU runtimes.
//!
//! The public items are for the `preload` crate, which has hooks of its own.

#![allow(unsafe_code)]

mod c_api;
mod calls;
mod forward;
mod hook;
mod trampoline;
mod wrappers;

pub use self::hook::{Call, Event, ending, intercept, is_hip};
pub use devshadow_formats::abi::Dim3;

/// Notes where the process started, for the library that `devshadow run` preloads.
pub fn start() {
    crate::sinks::dump::prepare();
}
