//! The programs that stand for nvcc and for the linker in someone else's build.
//!
//! Each is a script that calls this command, in a folder that also holds the build's options.
//!
//! | Module       | Job                                                          |
//! |--------------|--------------------------------------------------------------|
//! | `folder`     | Writing and finding that folder                              |
//! | `journal`    | What was built, and how                                      |
//! | `real_nvcc`  | Running NVIDIA's nvcc                                        |
//! | `by_clang`   | Compiling a file with clang and the plugin                   |
//! | `by_nvcc`    | Compiling one that clang cannot, with flags in its PTX       |
//! | `driver`     | Our `nvcc`: choosing among those for each input              |
//! | `linker`     | Our `ld`: adding the libraries that our objects need         |

mod by_clang;
mod by_nvcc;
mod driver;
mod folder;
pub mod journal;
mod linker;
mod real_nvcc;

pub use self::folder::Shims;
pub use self::real_nvcc::WATCH_FILE;
use crate::arguments::{Flags, Shim, StandsFor};
use crate::files;
use crate::report::Result;

pub fn run(arguments: &Shim) -> Result {
    let shims = Shims::open(&arguments.folder)?;
    match arguments.stands_for {
        StandsFor::Nvcc => driver::run(shims, &arguments.words),
        StandsFor::Linker => linker::run(&shims, &arguments.words),
    }
}

pub fn print_nvcc(arguments: &Flags) -> Result {
    files::print_path(&Shims::create(&arguments.build, &arguments.for_nvcc, false)?.nvcc())
}
