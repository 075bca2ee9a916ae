//! What the plugin and the command share, and that needs no LLVM.

pub mod command_line;
pub mod diagnostic;
pub mod headers;
pub mod ir;
pub mod logging;
pub mod options;
pub mod output;
pub mod paths;
pub mod registers;
pub mod reserved;
