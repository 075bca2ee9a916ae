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
//! | `sinks`     | Where values go: dumps, traces and coverage counters       |
//! | `streams`   | Connecting streams, and the threads that read them         |
//! | `findings`  | Reporting the undefined behaviour that kernels find        |
//! | `events`    | What to do when something loads, launches or ends          |
//! | `exports`   | Calls in: the C API and the hooks                          |
//!
//! `unsafe` is in the first and the last. The library is linked statically into shared
//! libraries that can be unloaded, so it keeps no thread-local value with a destructor:
//! one would hold the library in memory.

pub mod sys;

mod gpu;

mod lifecycle;

mod channel;

mod state;

mod reach;

mod sinks;

mod streams;

mod findings;

mod events;

pub mod exports;
