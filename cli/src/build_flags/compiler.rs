//! Making sure that a compiler can load the plugin.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::report::{Failure, Result};
use crate::sys::LLVM_MAJOR;

/// A wrapper that does not say what it is gets the benefit of the doubt: the plugin checks again.
pub fn require_our_clang(compiler: &OsStr) -> Result {
    let path = Path::new(compiler);
    let output = Command::new(compiler).arg("--version").stdin(Stdio::null()).output();
    let output = output.map_err(|error| {
        Failure::in_file(path, format!("cannot run it: {error}"), "check its name and the PATH")
    })?;
    let version = String::from_utf8_lossy(&output.stdout);
    let use_clang =
        format!("compile CUDA and HIP files, and link coverage builds, with clang++ {LLVM_MAJOR}");
    let major = version
        .split_once("clang version ")
        .and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    match major {
        Some(major) if major != LLVM_MAJOR => Err(Failure::in_file(
            path,
            format!("this is clang {major}, but devshadow was built for LLVM {LLVM_MAJOR}"),
            format!(
                "use clang {LLVM_MAJOR}, or build devshadow with `LLVM_CONFIG=llvm-config-{major}`"
            ),
        )),
        None if version.contains("nvcc") => {
            Err(Failure::in_file(path, "nvcc cannot load LLVM pass plugins", use_clang))
        }
        None if version.contains("Free Software Foundation") => {
            Err(Failure::in_file(path, "this is GCC, not clang", use_clang))
        }
        _ => Ok(()),
    }
}
