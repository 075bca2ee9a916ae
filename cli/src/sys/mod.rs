//! All of the command's `unsafe`: mapping files, child processes, signals, limits, and loading LLVM.

#![allow(unsafe_code)]

mod child;
#[cfg(not(static_llvm))]
mod llvm;
mod mapped;
mod signals;

pub use self::child::{end_like, run, shell_status, supervise};
#[cfg(not(static_llvm))]
pub use self::llvm::ir_tools;
pub use self::mapped::{map, map_file};

#[cfg(static_llvm)]
pub fn ir_tools() -> devshadow_common::diagnostic::Result<&'static dyn devshadow_common::ir::IrTools>
{
    Ok(devshadow::ir_tools())
}

/// A run with a thousand ranks leaves a thousand files, which `show` holds open together.
pub fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls are given a valid structure.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}
