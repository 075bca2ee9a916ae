//! The variables through which each build system finds our compilers.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::environment::put_first;
use crate::shims::Shims;
use crate::shims::journal::{RUN_VARIABLE, Run};
use crate::toolchain::Toolkit;

/// `steps` is where an nvcc that is not ours lists what it does.
pub fn set(command: &mut Command, shims: &Shims, run: &Run, steps: &Path) {
    // That variable has no way to quote a space.
    if let Some(steps) = steps.to_str().filter(|it| !it.contains(char::is_whitespace)) {
        let own = env::var(Toolkit::APPENDED_FLAGS).unwrap_or_default();
        command.env(Toolkit::APPENDED_FLAGS, format!("{own} --time={steps}"));
    }
    command.env(Shims::VARIABLE, &shims.folder);
    command.envs(serde_json::to_string(run).map(|json| (RUN_VARIABLE, json)));
    put_first(command, "PATH", shims.cuda().join("bin"));
    shims.catch_links(command);

    // The last is FindCUDA's.
    for variable in Toolkit::ROOT_VARIABLES.into_iter().chain(["CUDA_BIN_PATH"]) {
        command.env(variable, shims.cuda());
    }
    // CMake splits this into words, and remembers it.
    let mut words = env::var("CUDACXX").ok().and_then(|it| shlex::split(&it)).unwrap_or_default();
    words.splice(..words.len().min(1), [shims.nvcc().to_string_lossy().into_owned()]);
    command.envs(shlex::try_join(words.iter().map(String::as_str)).map(|line| ("CUDACXX", line)));
    // Cargo builds again when this changes. In a Makefile's `NVCC ?= nvcc -O3` it would drop the flags.
    if env::var_os("NVCC").is_some()
        || run.folder.ancestors().any(|it| it.join("Cargo.toml").exists())
    {
        command.env("NVCC", shims.nvcc());
    }
    command
        .env("MAKEFLAGS", with_overrides(env::var("MAKEFLAGS").unwrap_or_default(), &shims.cuda()));

    // CMake remembers these too, so that a later build without us still links.
    for language in ["C", "CXX", "CUDA", "Fortran"] {
        let variable = format!("CMAKE_{language}_LINKER_LAUNCHER");
        let mut launcher = shims.launcher().into_os_string();
        launcher
            .extend(env::var_os(&variable).iter().flat_map(|own| [";".as_ref(), own.as_os_str()]));
        command.env(variable, launcher);
    }
    // It cannot see our options, and would hand out objects that were built with others.
    command.env("CCACHE_DISABLE", "1");
}

/// A Makefile's own `CUDA_HOME = /usr/local/cuda` gives way only to a variable on Make's command line.
fn with_overrides(mut flags: String, cuda: &Path) -> String {
    const NAMES: [&str; 9] = [
        "CUDA_HOME",
        "CUDA_PATH",
        "CUDA_ROOT",
        "CUDA_DIR",
        "CUDAHOME",
        "CUDAPATH",
        "CUDADIR",
        "CUDA_INSTALL_PATH",
        "CUDA_TOOLKIT_PATH",
    ];
    let cuda =
        cuda.to_string_lossy().replace('\\', "\\\\").replace(' ', "\\ ").replace('$', "$$$$");
    if !flags.split(' ').any(|it| it == "--") {
        flags += " --";
    }
    flags.extend(NAMES.map(|name| format!(" {name}={cuda}")));
    flags
}
