//! The ways in: as a pass plugin, and from the `devshadow` command.

mod command;
mod ir;
mod plugin;

pub use self::command::ir_tools;
