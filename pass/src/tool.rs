//! The seam between the core and the built-in tools.
//!
//! A tool is a folder of `tools` and a line in its list. It changes device code through the services
//! of [`crate::device`], and hands the core the variables that it has defined. A variable's name is
//! its [role](devshadow_formats::manifest::Variable::role), by which the tool's half in the
//! run-time library finds it.

use devshadow_common::diagnostic::Result;
use devshadow_common::options::Options;
use devshadow_formats::manifest::{Language, Manifest, Variable};

use crate::device::report::Checks;
use crate::job::Context;
use crate::llvm::{Global, Value};

pub type Tools = &'static [&'static dyn Tool];

/// Each architecture's name and manifests: none if it exposes nothing, several if its module was
/// linked from several.
pub type Architectures = [(String, Vec<Manifest>)];

pub trait Tool: Sync {
    fn name(&self) -> &'static str;

    fn is_asked_for(&self, options: &Options) -> bool;

    /// Runs before a device module's first pass, if the tool is asked for. It may add `checks`.
    fn start_on_device(
        &self,
        cx: &mut Context,
        language: Language,
        checks: &mut Checks,
    ) -> Result<Box<dyn DevicePass>>;

    /// Runs before every host module's first pass, since its device code may have been compiled
    /// with other options.
    fn start_on_host(&self, _: &mut Context) -> Option<Box<dyn HostPass>> {
        None
    }

    /// Gives the host's manifest the tool's part of each architecture's.
    fn merge(&self, _: &mut Architectures, _merged: &mut Manifest) -> Result<()> {
        Ok(())
    }

    /// Refuses a device library that the tool has instrumented, if a unit cannot take that on.
    fn check_library(&self, _: &Manifest) -> Result<()> {
        Ok(())
    }
}

/// A tool's state while one device module is compiled. The methods are in the order of their calls.
/// Those that return a `bool` say whether code has changed.
pub trait DevicePass {
    /// Runs before each module pass of LLVM's or of another plugin.
    fn before_pass(&mut self, _: &mut Context, _pass: &str) -> Result<bool> {
        Ok(false)
    }

    /// Runs after each round of LLVM's own simplifications. The control flow must not change.
    fn simplify(&self, _function: Global) -> bool {
        false
    }

    /// Runs between inlining and loop optimisation, in LLVM's default pipelines only.
    fn after_inlining(&mut self, _: &mut Context) -> bool {
        false
    }

    /// Whether it has anything to lower or to expose. A target that can expose nothing is then refused.
    fn has_work(&self) -> bool;

    /// Whether it adds code to nearly every statement, so that no guess of a kernel's registers is safe.
    fn is_dense(&self) -> bool {
        false
    }

    /// Runs after the last pass. It may add checks. Returns the variables to expose.
    fn finish(&mut self, _: &mut Context, _: &mut Checks) -> Result<Vec<Global>>;

    /// Adds what the host job needs to know beyond the variables.
    fn describe(&mut self, _: &mut Manifest) {}
}

/// A tool's state while one host module is compiled.
pub trait HostPass {
    /// Runs before each module pass. There is no manifest if the device code exposes nothing.
    fn before_pass(&mut self, _: &mut Context, pass: &str, _: Option<&mut Manifest>) -> Result<()>;

    /// The host's half of one of the tool's variables, which the run-time library finds in its row.
    fn host_half(&mut self, _: &mut Context, _: &Variable) -> Result<Option<Value>>;
}
