//! What the plugin and the command share, and that needs no LLVM.
//!
//! This crate is internal. The `devshadow` crate re-exports the parts that are public.

pub mod command_line;
pub mod diagnostic;
pub mod headers;
pub mod ir;
pub mod options;
pub mod output;
pub mod paths;
pub mod reserved;
