//! The ways in: as a pass plugin, as a Rust library, and from the `devshadow` command.

mod ir;
mod plugin;
mod tools;

pub use self::ir::Ir;
pub use self::tools::ir_tools;
