//! `devshadow setup`: fetching the compilers that this machine lacks.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::{fs, io};

use devshadow_common::diagnostic::Diagnostic;

use super::packages::{CLANG, CLANG_MAJOR, CUDA};
use super::{Clang, Toolkit, fetch, on_path};
use crate::report::Result;
use crate::{assets, files};

pub fn run() -> Result {
    if on_path("g++").next().is_none() {
        let help =
            "install your distribution's, such as the package `g++`; nvcc and clang both need it";
        return Err(Diagnostic::error("there is no `g++` on the PATH", help).into());
    }
    if Toolkit::find_nvcc().is_none() {
        eprintln!("CUDA comes under NVIDIA's licence, which is in each of its packages.");
        fetch::install(&CUDA, as_toolkit)?;
    }
    let toolkit = Toolkit::find()?;
    let may_fetch = Clang::chosen().is_none() && assets::plugin(CLANG_MAJOR)?.is_some();
    if may_fetch && Clang::find_for(&toolkit).is_err() {
        fetch::install(&CLANG, |tree| {
            symlink(format!("clang-{CLANG_MAJOR}"), tree.join("bin/clang++"))
        })?;
    }
    let clang = Clang::find_for(&toolkit)?;
    files::print(|out| {
        writeln!(out, "clang {}: {}", clang.major, files::label(&clang.path))?;
        writeln!(
            out,
            "CUDA {}.{}: {}",
            toolkit.version[0],
            toolkit.version[1],
            files::label(&toolkit.nvcc)
        )
    })
}

/// Adds what a wheel cannot hold: the links of an installed toolkit.
fn as_toolkit(tree: &Path) -> io::Result<()> {
    let root = tree.join("nvidia/cu13");
    for entry in fs::read_dir(root.join("bin"))?.chain(fs::read_dir(root.join("nvvm/bin"))?) {
        fs::set_permissions(entry?.path(), fs::Permissions::from_mode(0o755))?;
    }
    symlink("lib", root.join("lib64"))?;
    symlink("libcudart.so.13", root.join("lib/libcudart.so"))
}
