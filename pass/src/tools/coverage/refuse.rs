//! Kinds of profile that would give wrong device counts, or none.

use devshadow_common::diagnostic::{Result, fail};

use super::intrinsics::{VALUE_PROFILE, VERSION_VARIABLE, intrinsic_calls};
use crate::job::Context;
use crate::llvm::{Module, version};

const SINGLE_BYTE: (&str, &str) = ("single-byte coverage", "the option that turns it on");
const TEMPORAL: (&str, &str) = ("temporal profiling", "-ftemporal-profile");

pub fn on_device(cx: &Context, is_ir_level: bool) -> Result<()> {
    if !version::HAS_COVERAGE {
        fail!("coverage and profiles of device code need clang 19 or later, and this is clang {}", version::MAJOR; "build devshadow for a newer LLVM, and compile with that clang");
    }
    if cx.job.lacks_drivers_mcdc() {
        fail!("clang has not passed `-fcoverage-mcdc` on to the device code"; "add `-Xclang -fcoverage-mcdc`, as `devshadow cc` does");
    }
    let unsupported = [
        ("llvm.instrprof.cover", SINGLE_BYTE),
        ("llvm.instrprof.timestamp", TEMPORAL),
        ("llvm.instrprof.callsite", ("contextual profiling", "-profile-context-root")),
        (VALUE_PROFILE, ("value profiling", "-enable-value-profiling")),
    ];
    for (intrinsic, (feature, flag)) in unsupported {
        let is_allowed = is_ir_level && intrinsic == VALUE_PROFILE;
        if !is_allowed && !intrinsic_calls(cx.module, intrinsic).is_empty() {
            fail!("{feature} is not supported in device code"; "remove {flag}");
        }
    }
    Ok(())
}

/// Each of these changes what all the counters of a profile mean.
pub fn on_host(module: Module) -> Result<()> {
    let version = module.variable(VERSION_VARIABLE).and_then(|it| it.initializer()?.as_integer());
    let by_bit = [
        (59, ("correlation by debug information", "-profile-correlate=debug-info")),
        (60, SINGLE_BYTE),
        (63, TEMPORAL),
    ];
    for (bit, (feature, flag)) in by_bit {
        if version.is_some_and(|version| version >> bit & 1 == 1) {
            fail!("{feature} of host code cannot share a profile with the device's counts"; "remove {flag}");
        }
    }
    Ok(())
}
