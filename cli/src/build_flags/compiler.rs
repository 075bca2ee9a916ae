//! Asking a compiler what it is and what it would do.
//!
//! A wrapper such as `hipcc` or `mpicxx`, or a configuration file, can turn `x.cpp` into GPU code.
//! Only the compiler behind them knows, and with `-###` it says so and runs nothing.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Command, Stdio};

use devshadow_common::command_line::{CommandLine, Language, planned_jobs, split_words};

use devshadow_common::headers::Folders;

use super::invocation::with_flags;
use crate::assets::{self, Plugin};
use crate::report::{Failure, Result};

pub struct Compiler<'a> {
    pub path: &'a Path,
    make: Make,
    /// The `-cc1` jobs that it would run.
    pub jobs: Vec<CommandLine>,
    /// All that it said.
    plan: Vec<u8>,
    /// Whether it said what it would do.
    pub has_answered: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Make {
    Clang { major: u32 },
    Gcc,
    Nvcc,
    Unknown,
}

impl<'a> Compiler<'a> {
    /// Takes the compiler and its arguments.
    pub fn ask(words: &'a [OsString]) -> Result<Self> {
        let plan = output(&with_flags(words, vec!["-###".into()]))?;
        let (make, has_answered) = match Make::named_in(&plan) {
            Make::Unknown => {
                (Make::named_in(&output(&[words[0].clone(), "--version".into()])?), false)
            }
            make => (make, true),
        };
        let jobs = planned_jobs(&plan);
        Ok(Self { path: words[0].as_ref(), make, jobs, plan, has_answered })
    }

    /// The words of the commands that it would run, the linker's among them.
    pub fn planned_words(&self) -> Vec<OsString> {
        let commands = self.plan.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" "));
        commands.flat_map(split_words).map(OsString::from_vec).collect()
    }

    /// Whether clang takes some of the project's own headers for the system's.
    pub fn has_own_system_headers(&self) -> bool {
        Folders::of(&Vec::from_iter(&self.jobs), &[]).has_own_as_system
    }

    /// The folder of the CUDA toolkit's headers.
    pub fn cuda_headers(&self) -> Option<&Path> {
        let folders = self.jobs.iter().flat_map(|job| job.values_after("-internal-isystem"));
        folders
            .map(|it| Path::new(OsStr::from_bytes(it)))
            .find(|it| it.join("cuda_runtime.h").exists())
    }

    pub fn is_gcc(&self) -> bool {
        self.make == Make::Gcc
    }

    pub fn compiles_gpu_code(&self) -> bool {
        self.jobs.iter().any(|job| job.inputs().contains(&Language::Gpu))
    }

    /// The first job for the host, even if the command runs none.
    pub fn host_job(&self, words: &[OsString]) -> Result<Option<CommandLine>> {
        let is_for_host = |job: &CommandLine| {
            !job.has(&["-fcuda-is-device"]) && job.inputs().contains(&Language::Gpu)
        };
        if let Some(job) = self.jobs.iter().find(|job| is_for_host(job)) {
            return Ok(Some(job.clone()));
        }
        let words = with_flags(words, vec!["--offload-host-only".into()]);
        Ok(Compiler::ask(&words)?.jobs.into_iter().find(is_for_host))
    }

    /// A wrapper that does not say what it is gets the benefit of the doubt: the plugin checks again.
    pub fn plugin(&self) -> Result<Plugin> {
        let majors =
            Vec::from_iter(assets::plugin_majors().iter().map(u32::to_string)).join(" or ");
        let use_clang =
            format!("compile CUDA and HIP files, and link coverage builds, with clang++ {majors}");
        let (message, help) = match self.make {
            Make::Unknown => return assets::own_plugin(),
            Make::Clang { major } => match assets::plugin(major)? {
                Some(plugin) => return Ok(plugin),
                None => (
                    format!("this is clang {major}, but devshadow was built for LLVM {majors}"),
                    format!(
                        "use clang {majors}, or build devshadow with `LLVM_CONFIG=llvm-config-{major}`"
                    ),
                ),
            },
            Make::Nvcc => (
                "nvcc cannot load LLVM pass plugins".into(),
                "run the command under `devshadow build`, in place of `devshadow cc`".into(),
            ),
            Make::Gcc => ("this is GCC, not clang".into(), use_clang),
        };
        Err(Failure::in_file(self.path, message, help))
    }
}

impl Make {
    fn named_in(output: &[u8]) -> Self {
        let text = String::from_utf8_lossy(output);
        let version = text.split_once("clang version ").map(|(_, rest)| rest);
        match version.and_then(|rest| rest.split('.').next()?.parse().ok()) {
            Some(major) => Self::Clang { major },
            None if text.contains("nvcc: NVIDIA") => Self::Nvcc,
            // Its banner is translated, but this is not.
            None if text.contains("COLLECT_GCC=") => Self::Gcc,
            None => Self::Unknown,
        }
    }
}

/// Both streams, whatever the exit status.
fn output(words: &[OsString]) -> Result<Vec<u8>> {
    let output = Command::new(&words[0]).args(&words[1..]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| cannot_run(words[0].as_ref(), &error))?;
    Ok([output.stdout, output.stderr].join(&b'\n'))
}

pub fn cannot_run(program: &Path, error: &std::io::Error) -> Failure {
    let help =
        "check its name and the PATH; the compiler comes first: `devshadow cc clang++ ARGS…`";
    Failure::in_file(program, format!("cannot run it: {error}"), help)
}
