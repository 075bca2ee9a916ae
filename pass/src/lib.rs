//! Gives a device global made in IR what clang gives a source variable.
//!
//! ```text
//! device module ──▶ select ──▶ expose ──▶ manifest
//!                                            │
//! host module ◀── register ◀── shadow ◀──────┘
//! ```
//!
//! Built as `libdevshadow.so` this is a pass plugin. Each module imports only those above it, and
//! `tests/suite/layering.rs` holds them to that.
//!
//! | Module      | Job                                                                    |
//! |-------------|------------------------------------------------------------------------|
//! | `llvm`      | All of the crate's `unsafe`, and what differs between versions of LLVM |
//! | `ir`        | Helpers over IR                                                        |
//! | `job`       | What the clang job's command line says                                 |
//! | `device`    | Services for any pass: counters, appends, reports and resource limits  |
//! | `tool`      | The seam: what a built-in tool can do at each point of a compile       |
//! | `variables` | The steps in the picture                                               |
//! | `pipeline`  | Running the steps and the tools at the right points                    |
//! | `tools`     | The built-in tools, one folder each                                    |
//! | `entry`     | The calls from LLVM and from the `devshadow` command                   |

mod llvm;

mod ir;

mod job;

mod device;

mod tool;

mod variables;

mod pipeline;

mod tools;

mod entry;

/// For a `devshadow` command that has LLVM linked in, and so cannot load the plugin.
pub use entry::ir_tools;
