//! Clang's coverage and profile counters, carried from device code into the host's `.profraw`.
//!
//! The device keeps only counters. Names, hashes and regions travel in the
//! manifest, and the host module takes them on as if its own front end had made
//! them. The run-time library adds the device's counts to the host's counters,
//! and the stock profile runtime writes them out.

mod align;
mod device;
mod harvest;
mod host;
mod mcdc;
mod merge;
mod naming;
mod outline;
mod prepare;
mod records;
mod refuse;
mod sources;

pub use device::DeviceProfile;
pub use harvest::erase as erase_profile_data;
pub use host::HostProfile;
pub use merge::merge;
pub use prepare::on_host as prepare_host;

use crate::llvm::{Global, Module, Value};

const INCREMENT: &str = "llvm.instrprof.increment";
const VALUE_PROFILE: &str = "llvm.instrprof.value.profile";
/// The kind of profile. Plain coverage leaves it to the profile runtime.
const VERSION_VARIABLE: &str = "__llvm_profile_raw_version";
/// Lists the names of functions that were mapped but not emitted.
const UNUSED_NAMES: &str = "__llvm_coverage_names";

/// In the order of the code.
fn intrinsic_calls(module: Module, prefix: &str) -> Vec<Value> {
    let intrinsics =
        module.functions().into_iter().filter(|function| function.name_starts_with(prefix));
    intrinsics.flat_map(Global::calls).collect()
}
