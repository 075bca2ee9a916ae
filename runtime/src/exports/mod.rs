//! What calls this library: host objects, tools, and the hooks in front of the GPU runtimes.
//!
//! The public items are for the `preload` crate, which has hooks of its own.

#![allow(unsafe_code)]

mod c_api;
mod calls;
mod forward;
mod hook;
mod launches;
mod linking;
pub mod lookup;
mod profile;
mod trampoline;
mod wrappers;

pub use self::hook::{Call, Event, ending, exiting, intercept, is_hip, is_per_thread};
pub use crate::events::checkpoint::Wait;
pub use devshadow_formats::abi::Dim3;

use crate::events::load;
use crate::sinks::notes;
use crate::sys::process::Dso;

/// Notes where the process started and what it loads, for the library that `devshadow run` preloads.
pub fn start() {
    load::start();
    if notes::are_wanted() {
        notes::name_loaded_files();
        Dso::own().at_close(notes::name_loaded_files);
    }
}
