//! Running NVIDIA's nvcc.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use super::folder::Shims;
use crate::report::Result;
use crate::sys;
use crate::toolchain::Toolkit;

/// `devshadow build` has every nvcc list its steps in a file of this name, to learn of those that it has missed.
pub const WATCH_FILE: &str = "devshadow-nvcc-steps.csv";

/// The user's own options in one of nvcc's variables.
pub fn flags_in(variable: &str) -> Vec<String> {
    let words = env::var(variable).ok().and_then(|text| shlex::split(&text)).unwrap_or_default();
    words.into_iter().filter(|it| !it.ends_with(WATCH_FILE)).collect()
}

/// `words` must include the options of nvcc's variables.
pub fn command(shims: &Shims, words: &[impl AsRef<OsStr>]) -> Command {
    let mut nvcc = Command::new(&shims.settings.toolkit.nvcc);
    nvcc.args(words).env_remove(Toolkit::APPENDED_FLAGS).env_remove(Toolkit::PREPENDED_FLAGS);
    nvcc.env(Shims::VARIABLE, &shims.folder);
    shims.catch_links(&mut nvcc);
    nvcc
}

/// Its failure is ours, with its own messages and status.
pub fn run(shims: &Shims, words: &[impl AsRef<OsStr>]) -> Result {
    finish(&mut command(shims, words))
}

pub fn finish(command: &mut Command) -> Result {
    log::debug!("running {:?} {:?}", command.get_program(), Vec::from_iter(command.get_args()));
    sys::end_like(sys::run(command)?)
}
