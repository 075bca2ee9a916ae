//! Feedback for a fuzzer: the edges that kernels take and the values that they compare.
//!
//! LLVM's SanitizerCoverage pass runs on both sides. On the device its hooks become notes in host
//! memory. The host gets code with a branch for each of those, which the pass instruments like any
//! other, and which the run-time library runs. So any fuzzer sees kernels as it sees host code.
//! `formats/src/feedback.rs` has the layout.
//!
//! | Module   | Job                                             |
//! |----------|-------------------------------------------------|
//! | `sancov` | Taking the pass's work out of a device module   |
//! | `notes`  | The device code that takes its place            |
//! | `replay` | The host code that stands for the device's      |

mod notes;
mod replay;
mod sancov;

use devshadow_common::diagnostic::Result;
use devshadow_common::options::Options;
use devshadow_formats::manifest::Language;

use crate::device::report::Checks;
use crate::job::Context;
use crate::llvm::Global;
use crate::tool::{DevicePass, HostPass, Tool};

pub struct Fuzz;

impl Tool for Fuzz {
    fn name(&self) -> &'static str {
        "fuzz"
    }

    fn is_asked_for(&self, options: &Options) -> bool {
        options.feedback
    }

    fn start_on_device(
        &self,
        _: &mut Context,
        language: Language,
        _: &mut Checks,
    ) -> Result<Box<dyn DevicePass>> {
        Ok(Box::new(OnDevice(language)))
    }

    fn start_on_host(&self, _: &mut Context) -> Option<Box<dyn HostPass>> {
        Some(Box::<replay::OnHost>::default())
    }
}

struct OnDevice(Language);

impl DevicePass for OnDevice {
    fn has_work(&self) -> bool {
        true
    }

    fn is_dense(&self) -> bool {
        true
    }

    fn finish(&mut self, cx: &mut Context, _: &mut Checks) -> Result<Vec<Global>> {
        let sites = sancov::find(cx);
        let variables = notes::add(cx.module, self.0, &sites);
        sancov::erase(cx.module, sites);
        Ok(variables)
    }
}
