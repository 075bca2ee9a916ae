//! The seam between the library and its built-in tools.
//!
//! A tool's device pass adds variables that have *roles*. The library calls the tool for the units
//! that have them, and keeps the tool's state in [`state::with_own`](crate::state::with_own).

use std::fmt::Display;
use std::sync::Arc;

use devshadow_formats::environment::Sighting;
use devshadow_formats::finding::Finding;
use devshadow_formats::manifest::Manifest;

use crate::gpu::{Context, Mapped};
use crate::reach::route::Route;
use crate::state::Unit;
use crate::sys::error::{Result, say};
use crate::sys::gpu::Stream;
use crate::sys::process;

pub trait Tool: Sync {
    /// As its findings give it.
    fn name(&self) -> &'static str;

    /// The tool serves each unit that has a variable with one of these roles.
    fn roles(&self) -> &'static [&'static str];

    /// Runs before `main` in each process that `devshadow run` has started.
    fn start(&self) {}

    /// The program has loaded an image for which no host code is known. `is_wrapped` says that the
    /// CUDA runtime has loaded it, so that host code may follow. The tool may drop its variables.
    fn load_image(&self, _: &mut Manifest, _is_wrapped: bool) {}

    /// Runs on the launching thread, before the unit's first launch in a context and after each reset.
    fn connect(&self, _: &Unit, _: &Route, _: Context) -> Result {
        Ok(())
    }

    /// Whether [`Self::after_wait`] and [`Self::before_graph`] are to be called.
    fn follows_launches(&self) -> bool {
        false
    }

    /// The program has waited for a launch. This can run every few microseconds, so it takes no [lock](crate::sys::lock).
    fn after_wait(&self) {}

    /// The program is about to launch a graph in the stream.
    fn before_graph(&self, _: Context, _: Stream) {}

    /// Whether [`Self::collect`] has results to take, which are lost if it is never called.
    fn collects(&self) -> bool {
        false
    }

    /// Takes the unit's results at a checkpoint or a last read. `life` counts the context's resets.
    /// After reading, `is_sound` tells whether no kernel can have run meanwhile.
    fn collect(&self, _: &Unit, _: Context, _life: u32, _is_sound: fn() -> bool) -> Result {
        Ok(())
    }

    /// The library has warned that some of the run's results are lost.
    fn note_loss(&self, _warning: &str) {}

    /// Reports a new finding whose site names this tool. The sighting has its place and its thread.
    fn report(&self, _: &Finding, _: Sighting) {}

    /// The status that the user has chosen for a process with a finding.
    fn exit_status(&self) -> Option<u8> {
        None
    }

    /// The unit is being unloaded, and its last read is over.
    fn release(&self, _: &Unit) {}

    /// Gives up the host memory that kernels write to in some contexts, for the library to free.
    fn take_buffers(&self, _is_theirs: &dyn Fn(Context) -> bool) -> Vec<(Context, Arc<Mapped>)> {
        Vec::new()
    }
}

pub fn all() -> impl Iterator<Item = &'static dyn Tool> {
    crate::TOOLS.iter().copied()
}

pub fn serving(unit: &Unit) -> impl Iterator<Item = &'static dyn Tool> {
    all().filter(|tool| tool.roles().iter().any(|role| unit.with_role(role).is_some()))
}

pub fn collecting(unit: &Unit) -> impl Iterator<Item = &'static dyn Tool> {
    serving(unit).filter(|tool| tool.collects())
}

/// Ends the process over an object or image of another release, whose results would be misread.
pub fn refuse_other_release(source: impl Display) -> ! {
    say(&format!(
        "devshadow: error: {source} was compiled by another release of devshadow\n  help: rebuild it\n"
    ));
    process::exit_at_once(1)
}
