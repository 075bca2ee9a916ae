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
mod merge;
mod records;

pub use device::DeviceProfile;
use devshadow_formats::Name;
pub use harvest::erase as erase_profile_data;
pub use host::HostProfile;
pub use merge::merge;
pub use records::drop_unwanted as drop_unwanted_records;

/// Sets a device function apart from the host's of that name, whose code may differ.
const DEVICE_SUFFIX: &str = ".device";

const INCREMENT: &str = "llvm.instrprof.increment";
const VALUE_PROFILE: &str = "llvm.instrprof.value.profile";
/// Lists the names of functions that were mapped but not emitted.
const UNUSED_NAMES: &str = "__llvm_coverage_names";

/// A device function's profile name without our suffixes.
fn host_name(name: &Name) -> Name {
    let bytes = name.as_bytes();
    let suffix =
        bytes.windows(DEVICE_SUFFIX.len()).rposition(|window| window == DEVICE_SUFFIX.as_bytes());
    // A static function's name starts with its file's, which may hold anything.
    let is_at_end = |&start: &usize| !bytes[start..].iter().any(|byte| b":;".contains(byte));
    bytes[..suffix.filter(is_at_end).unwrap_or(bytes.len())].into()
}
