//! Loading `libLLVM` and the plugin, the first time that there is IR to read.

use std::error::Error;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::OnceLock;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_common::ir::{Exported, IrTools};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use crate::assets::{BUILT_PLUGIN, LLVM_MAJOR};

/// Where they were when the command was built.
const LLVM_LIBRARIES: &[&str] = include!(concat!(env!("OUT_DIR"), "/llvm_libraries.rs"));

pub fn ir_tools() -> Result<&'static dyn IrTools> {
    static TOOLS: OnceLock<Result<&'static dyn IrTools>> = OnceLock::new();
    let load = || {
        load().map_err(|error| {
            Diagnostic::error(
                format!("reading LLVM IR needs libLLVM {LLVM_MAJOR}, which cannot be loaded: {error}"),
                format!("install LLVM {LLVM_MAJOR}'s shared library, or add its folder to LD_LIBRARY_PATH"),
            )
        })
    };
    TOOLS.get_or_init(load).clone()
}

fn load() -> std::result::Result<&'static dyn IrTools, Box<dyn Error>> {
    let open = |path: &Path| {
        // SAFETY: the libraries are LLVM's and our own, and stay loaded until the process ends.
        unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }
            .map(|it| &*Box::leak(it.into()))
    };
    for path in LLVM_LIBRARIES.iter().map(Path::new) {
        let name = path.file_name().unwrap_or_default();
        open(path).or_else(|_| open(name.as_ref()))?;
    }
    // From memory, because a copy on disk could be of another build, with other types.
    let plugin = memfd::MemfdOptions::new().create("libdevshadow.so")?;
    plugin.as_file().write_all(BUILT_PLUGIN.0)?;
    let library: &Library = open(format!("/proc/self/fd/{}", plugin.as_raw_fd()).as_ref())?;
    // SAFETY: the plugin defines the symbol with this type, from the same build of the same crate.
    let tools = unsafe { **library.get::<*const Exported>(b"DEVSHADOW_IR_TOOLS")? };
    Ok(tools())
}
