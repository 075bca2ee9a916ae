//! Builds test programs with real compilers, and runs them on the stand-in runtime or a GPU.
//!
//! `scripts/test` installs and builds what this needs, and sets its environment.

mod by_hand;
mod case;
mod command;
mod mode;
mod suite;

use std::env;
use std::path::{Path, PathBuf};

pub use case::{Case, Packed, Tested};
pub use command::{Cmd, Output};
pub use devshadow_formats::manifest::Language::{Cuda, Hip};
pub use mode::{Mode, llvm_versions};
pub use suite::Suite;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tests/ is in the repository")
}

pub fn toolchain() -> PathBuf {
    env::var_os("DEVSHADOW_TOOLCHAIN").map_or_else(|| root().join(".toolchain"), PathBuf::from)
}

/// Where programs run, from `DEVSHADOW_TEST_GPU`.
#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    StandIn,
    Gpu,
    /// Builds for a GPU on another machine, and leaves a script to run there.
    Pack,
    /// Checks what those scripts left.
    Check,
}

pub fn backend() -> Backend {
    match env::var("DEVSHADOW_TEST_GPU").as_deref() {
        Err(_) => Backend::StandIn,
        Ok("here") => Backend::Gpu,
        Ok("pack") => Backend::Pack,
        Ok("check") => Backend::Check,
        Ok(other) => panic!("DEVSHADOW_TEST_GPU is `{other}`, not here, pack or check"),
    }
}
