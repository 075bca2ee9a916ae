//! The boundary with LLVM: all of this crate's `unsafe`, and every difference between versions.
//!
//! Handles are `Copy` and follow LLVM's rule for pointers: one is good until the
//! thing it names is erased. They never leave this crate.
//!
//! Of the C API only `Core.cpp` is used, which the build script links into the plugin.
//! The bindings are those of LLVM 16 whatever LLVM is loaded, so nothing here
//! reads an enum that later versions extend, such as opcodes or value kinds.

#![allow(unsafe_code)]
// One argument covers nearly every block: the handles passed are live, by the rule above.
#![allow(clippy::undocumented_unsafe_blocks)]

mod bounds;
mod builder;
mod ffi;
mod function;
mod global;
mod memory;
mod metadata;
mod module;
mod owned;
pub mod plugin;
mod process;
mod types;
mod value;
pub mod version;

pub use bounds::Spares;
pub use builder::Builder;
pub use function::{Loop, expect_huge_functions};
pub use global::{Global, Linkage, Visibility};
pub use llvm_sys::LLVMIntPredicate as Comparison;
pub use memory::Position;
pub use metadata::{Frame, Location, Operand};
pub use module::Module;
pub use owned::{OwnedModule, exit_on_fatal_error};
pub use process::c_library_defines;
pub use types::{Shape, Type};
pub use value::{Block, Value};
