//! Gives a device global made in IR what clang gives a source variable.
//!
//! ```text
//! device module ──▶ select ──▶ expose ──▶ manifest
//!                                            │
//! host module ◀── register ◀── shadow ◀──────┘
//! ```
//!
//! Built as `libdevshadow.so` this is a pass plugin; as a Rust library it offers
//! the same rewrite on [`Ir`] files.

// Each module imports only those above it. `tests/suite/layering.rs` holds them to that.

// What the steps are built on.
mod llvm;

mod ir;

mod invocation;

mod glue;

// Counting, appending and checking in device code.
mod counters;

mod coverage;

mod streams;

mod sanitizer;

mod resources;

// The steps.
mod select;

mod expose;

mod manifest;

mod shadow;

mod register;

// What runs them.
mod pipeline;

mod entry;

pub use devshadow_common::command_line::expand_response_files;
pub use devshadow_common::diagnostic::{Diagnostic, Severity};
pub use devshadow_common::ir::{HostContents, Side};
pub use devshadow_common::options::Options;
pub use devshadow_common::output::{Staged, write_atomically};
pub use devshadow_common::reserved::is_compilers_name;
pub use entry::Ir;
#[doc(hidden)]
pub use entry::ir_tools;
pub use ir::images::read_image;
pub use llvm::exit_on_fatal_error;
pub use llvm::version::MAJOR as LLVM_MAJOR;
