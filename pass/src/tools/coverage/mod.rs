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
mod intrinsics;
mod llvm_shadows;
mod mcdc;
mod merge;
mod naming;
mod outline;
mod prepare;
mod records;
mod refuse;
mod sources;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::options::Options;
use devshadow_formats::manifest::{Language, Manifest};

use crate::device::report::Checks;
use crate::job::Context;
use crate::tool::{Architectures, DevicePass, HostPass, Tool};

pub struct Coverage;

impl Tool for Coverage {
    fn name(&self) -> &'static str {
        "coverage"
    }

    fn is_asked_for(&self, options: &Options) -> bool {
        options.coverage
    }

    fn start_on_device(
        &self,
        _: &mut Context,
        language: Language,
        _: &mut Checks,
    ) -> Result<Box<dyn DevicePass>> {
        Ok(Box::new(device::OnDevice::new(language)))
    }

    fn start_on_host(&self, cx: &mut Context) -> Option<Box<dyn HostPass>> {
        if cx.options.coverage {
            llvm_shadows::erase(cx.module);
        }
        Some(Box::<host::OnHost>::default())
    }

    fn merge(&self, architectures: &mut Architectures, merged: &mut Manifest) -> Result<()> {
        merge::profiles(architectures).map(|profile| merged.profile = profile)
    }

    fn check_library(&self, library: &Manifest) -> Result<()> {
        if library.profile.is_some() {
            fail!("the device library built from `{}` has coverage counters, which no host code describes", library.source; "build the library without `--coverage`");
        }
        Ok(())
    }
}
