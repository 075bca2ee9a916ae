//! Gives a device global made in IR what clang gives a source variable.
//!
//! ```text
//! device module ── device ──▶ manifest ── in the image, or a JSON file ──┐
//! host module   ◀── host ──── manifest ◀─────────────────────────────────┘
//! ```
//!
//! Built as `libdevshadow.so` this is a pass plugin; as a Rust library it offers
//! the same rewrite on [`Ir`] files.

mod counters;
mod coverage;
mod device;
mod diagnostic;
mod handover;
mod host;
mod images;
mod ir;
mod job;
mod llvm;
mod markers;
mod names;
mod options;
mod output;
mod redirect;
mod response_files;
mod session;
mod special_arrays;
mod target;
mod template;

pub use device::is_compilers_name;
pub use diagnostic::{Diagnostic, Severity};
pub use images::read_image;
pub use ir::{HostContents, Ir};
pub use llvm::exit_on_fatal_error;
pub use llvm::version::MAJOR as LLVM_MAJOR;
pub use options::Options;
pub use output::{Staged, write_atomically};
pub use response_files::expand_response_files;
pub use target::Side;
