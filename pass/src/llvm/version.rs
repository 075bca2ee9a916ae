//! What clang does differently from one major version to the next.

use devshadow_common::diagnostic::{Result, fail};

pub const MAJOR: u32 = match u32::from_str_radix(env!("DEVSHADOW_LLVM_MAJOR"), 10) {
    Ok(major) => major,
    Err(_) => panic!("the build script sets a number"),
};

/// `__constant__` variables are `constant` in IR, though the host may write them.
pub const CONSTANT_MEMORY_IS_CONSTANT: bool = MAJOR >= 20;

/// Each HIP unit names the linked image and its handle with its own CUID hash.
pub const HIP_IMAGE_NAMED_BY_CUID: bool = MAJOR >= 19;

/// Offload entries carry a version, a language and a second address.
/// Without that address the linker wrapper cannot register a managed variable.
pub const VERSIONED_OFFLOAD_ENTRIES: bool = MAJOR >= 20;

/// The languages share one section of entries.
pub const ONE_ENTRY_SECTION: bool = MAJOR >= 21;

/// HIP's number among the offload kinds.
pub const HIP_OFFLOAD_KIND: u64 = if MAJOR >= 21 { 4 } else { 3 };

/// Offload entries can say that a variable is in constant memory.
pub const ENTRY_HAS_CONSTANT_FLAG: bool = MAJOR >= 18;

/// NVPTX reads a kernel's launch bounds from its attributes, and no longer from `!nvvm.annotations`.
pub const LAUNCH_BOUNDS_ARE_ATTRIBUTES: bool = MAJOR >= 21;

/// Older versions differ in their coverage and MC/DC formats, which devshadow does not read.
pub const HAS_COVERAGE: bool = MAJOR >= 19;

/// Older versions are not tested with checks in device code.
pub fn need_sanitizer() -> Result<()> {
    if MAJOR < 19 {
        fail!("checks in device code need clang 19 or later, and this is clang {MAJOR}"; "build devshadow for a newer LLVM, and compile with that clang");
    }
    Ok(())
}

/// The pass that turns `llvm.instrprof.*` calls into counters.
pub const PROFILE_LOWERING_PASS: &str = match MAJOR {
    ..18 => "InstrProfiling",
    _ => "InstrProfilingLoweringPass",
};
