//! The host side of `--coverage` and `--profile-generate`: the device's counts join the host's profile.
//!
//! | Module            | Job                                                       |
//! |-------------------|-----------------------------------------------------------|
//! | `notes`           | What a process tells `devshadow cov`                      |
//! | `host_counters`   | Adding to the counters of host code                       |
//! | `collect`         | Reading a context's counts, and handing them on           |
//! | `nvrtc`           | Line flags in the kernels that are compiled at run time   |
//! | `profile_runtime` | The wrappers in front of LLVM's profile runtime           |

mod collect;
#[allow(unsafe_code)]
mod host_counters;
mod notes;
mod nvrtc;
#[allow(unsafe_code)]
mod profile_runtime;

use std::ffi::CString;

use devshadow_formats::environment::Note;
use devshadow_formats::manifest::Manifest;
use devshadow_formats::profile::{LAYOUT_ROLE, SLOTS_ROLE};

use crate::gpu::Context;
use crate::state::Unit;
use crate::sys::error::{Result, warn};
use crate::sys::gpu::Image;
use crate::sys::nvrtc::{Compiler, Request};
use crate::sys::process::Dso;
use crate::tool::Tool;

pub struct Coverage;

impl Tool for Coverage {
    fn name(&self) -> &'static str {
        "coverage"
    }

    fn roles(&self) -> &'static [&'static str] {
        &[SLOTS_ROLE, LAYOUT_ROLE]
    }

    fn start(&self) {
        if notes::are_wanted() {
            notes::name_loaded_files();
            Dso::own().at_close(notes::name_loaded_files);
        }
    }

    fn after_nvrtc(&self, compiler: Compiler, program: usize, request: &Request, is_direct: bool) {
        nvrtc::prepare(compiler, program, request, is_direct);
    }

    fn replace_image(&self, image: Image, bytes: &[u8]) -> Option<(usize, CString)> {
        nvrtc::replace(image, bytes)
    }

    fn load_image(&self, manifest: &mut Manifest, is_wrapped: bool) {
        if !notes::are_wanted() && manifest.profile.take().is_some() {
            manifest.variables.retain(|it| !self.roles().iter().any(|role| it.has_role(role)));
            warn(format_args!(
                "the coverage counts of {} are not kept, since it has no host code; run under `devshadow cov`",
                manifest.source
            ));
        }
        // It is in the report even if none of its kernels is launched.
        if let Some(Err(error)) = (!is_wrapped).then(|| collect::describe_image(manifest)) {
            warn(&error);
        }
    }

    fn collects(&self) -> bool {
        true
    }

    fn collect(&self, unit: &Unit, context: Context, life: u32, is_sound: fn() -> bool) -> Result {
        collect::run(unit, context, life, is_sound)
    }

    fn note_loss(&self, warning: &str) {
        notes::leave(Note::Warning, warning);
    }

    fn release(&self, unit: &Unit) {
        collect::forget(unit);
    }
}
