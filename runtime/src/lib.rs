//! The host half of a tool: `devshadow.h` declares what it offers.
//!
//! Each module imports only those before it:
//!
//! | Module      | Job                                                        |
//! |-------------|------------------------------------------------------------|
//! | `sys`       | Calls out: the C library and the two GPU APIs              |
//! | `gpu`       | Working in a context without disturbing the program        |
//! | `lifecycle` | What must be read, and who may do what when                |
//! | `channel`   | The rings that kernels append records to                   |
//! | `state`     | The units, and the one lock around all that changes        |
//! | `reach`     | Reading and writing variables                              |
//! | `sinks`     | Where values go: dumps and traces                          |
//! | `streams`   | Connecting streams, and the threads that read them         |
//! | `tool`      | The trait through which the rest calls a built-in tool     |
//! | `findings`  | Receiving what kernels report, and failing the run for it  |
//! | `events`    | What to do when something loads, launches or ends          |
//! | `exports`   | Calls in: the C API and the hooks                          |
//! | `tools`     | The built-in tools, one folder each                        |
//! | `preload`   | The hooks of the library that `devshadow run` preloads     |
//!
//! `unsafe` is in `sys`, in `exports`, in `preload`, and in the files of a tool that face a runtime of LLVM's.
//! The library is linked statically into shared libraries that can be unloaded, so it keeps no
//! thread-local value with a destructor: one would hold the library in memory.

pub mod sys;

mod gpu;

mod lifecycle;

mod channel;

mod state;

mod reach;

mod sinks;

mod streams;

mod tool;

mod findings;

mod events;

pub mod exports;

mod tools;

#[cfg(any(feature = "preload", clippy))]
mod preload;

/// A new tool adds a line here.
static TOOLS: &[&dyn tool::Tool] = &[
    &tools::address::Address,
    &tools::coverage::Coverage,
    &tools::ubsan::Ubsan,
    &tools::fuzz::Fuzz,
];
