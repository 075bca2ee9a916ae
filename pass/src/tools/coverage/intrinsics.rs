//! The intrinsics and variables with which clang asks for a profile.

use crate::llvm::{Global, Module, Value};

pub const INCREMENT: &str = "llvm.instrprof.increment";
pub const VALUE_PROFILE: &str = "llvm.instrprof.value.profile";
/// The kind of profile. Plain coverage leaves it to the profile runtime.
pub const VERSION_VARIABLE: &str = "__llvm_profile_raw_version";
/// Lists the names of functions that were mapped but not emitted.
pub const UNUSED_NAMES: &str = "__llvm_coverage_names";

/// In the order of the code.
pub fn intrinsic_calls(module: Module, prefix: &str) -> Vec<Value> {
    let intrinsics =
        module.functions().into_iter().filter(|function| function.name_starts_with(prefix));
    intrinsics.flat_map(Global::calls).collect()
}
