//! The host half of a tool: `devshadow.h` declares what it offers.
//!
//! ```text
//! unit constructors ──▶ registry ◀── access, snapshot ◀── C API
//! wrapped launches  ──▶ launch ──▶ pinned
//! exit, reset, dlclose ──▶ last_read ──▶ callbacks, dump, coverage
//! ```
//!
//! It is linked statically into programs and shared libraries that can be
//! unloaded, so it keeps no thread-local value with a destructor: one would hold
//! the library in memory. It reaches the GPU runtime only through each unit's table.
//! All `unsafe` is in [`sys`].

mod access;
mod coverage;
mod dump;
mod dump_path;
mod error;
mod last_read;
mod launch;
mod pinned;
mod registry;
mod snapshot;
mod sys;
