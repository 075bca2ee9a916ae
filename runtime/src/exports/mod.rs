//! What calls this library: host objects, tools, and the hooks in front of the GPU runtimes.

#![allow(unsafe_code)]

mod c_api;
mod calls;
mod event;
pub(crate) mod forward;
mod hook;
mod launches;
pub(crate) mod linking;
pub mod lookup;
mod memory;
mod trampoline;
mod wrappers;

pub use devshadow_formats::abi::Dim3;

pub use self::event::{Call, Event, Extent, MemoryCall, is_hip, is_per_thread};
pub use self::hook::{ending, exiting, intercept};
pub(crate) use self::wrappers::announce;
pub use crate::events::checkpoint::Wait;
use crate::events::load;
use crate::sys::nvrtc::{Compiler, Request};
use crate::tool;

/// For the library that `devshadow run` preloads, before the program's `main`.
pub fn start() {
    load::start();
    tool::all().for_each(|tool| tool.start());
}

/// For the same library, when NVRTC has compiled `program`.
pub fn after_nvrtc(compiler: Compiler, program: usize, request: &Request, is_direct: bool) {
    tool::all().for_each(|tool| tool.after_nvrtc(compiler, program, request, is_direct));
}
