//! The ways in: as a pass plugin, and as a library that works on files of IR.

mod ir;
mod plugin;

pub use self::ir::Ir;
