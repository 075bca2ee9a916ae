//! The command line. Its doc comments are the help text and the manual page.

mod values;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use devshadow_common::options::OWN_CHECKS;
use serde::{Deserialize, Serialize};

/// Coverage, sanitizers, fuzzing and tracing for CUDA and HIP kernels, and the host side of your own device pass.
#[derive(Parser)]
#[command(
    name = "devshadow",
    after_help = "Exit status: 0 on success, 1 on a finding or bad input, 2 on wrong usage. `build`, `cc`, `run` and `cov` pass on the status of their command.\n\nDEVSHADOW_LOG=debug says what devshadow decides, and why."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fetch clang and CUDA's tools, unless this machine has them
    Setup,
    /// Run any build that uses nvcc, with its CUDA files instrumented
    Build(AnyBuild),
    /// Do to IR files what the plugin does in a compile
    Rewrite(Rewrite),
    /// List the device variables in IR, images, objects, archives and programs
    Inspect(Inspect),
    /// Say why a symbol copy would fail, without a GPU and without running anything
    Check(Check),
    /// Run a compiler or linker with devshadow's flags added
    Cc(Cc),
    /// Print the flags that `cc` would add
    Flags(Flags),
    /// Run a program or tests, reach the variables of their GPU code, and gather their findings
    Run(Run),
    /// Run tests that were built with --coverage, and report on host and device code
    Cov(Cov),
    /// Print the values in dumps, or the records in traces
    Show(Show),
    /// Write this command, its libraries, headers, CMake package, manual and completions under a folder
    Install {
        /// The folder that gets bin, lib, include and share
        prefix: PathBuf,
    },
    #[command(hide = true)]
    Shim(Shim),
}

#[derive(Args)]
pub struct AnyBuild {
    /// What builds the project, such as make
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub for_nvcc: ForNvcc,
    #[command(flatten)]
    pub build: Build,
}

#[derive(Args, Clone, Serialize, Deserialize)]
pub struct ForNvcc {
    /// Of the project's architectures, build just those that these GPUs would run, such as sm_90 or native
    #[arg(long, value_name = "GPU", value_delimiter = ',', value_parser = values::nvidia_gpu)]
    pub arch: Vec<String>,
    /// Run this LLVM pass plugin on each CUDA file
    #[arg(long, value_name = "FILE")]
    pub pass_plugin: Vec<PathBuf>,
}

/// How the scripts that stand for a build's tools call this command.
#[derive(Args)]
pub struct Shim {
    pub folder: PathBuf,
    pub stands_for: StandsFor,
    #[arg(last = true)]
    pub words: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StandsFor {
    Nvcc,
    /// The first word is the linker's name.
    Linker,
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[command(next_help_heading = "Options of the pass")]
pub struct PassOptions {
    /// Also expose the variables that match, such as source statics
    #[arg(long, value_name = "GLOB")]
    include: Vec<OsString>,
    /// Do not expose the variables that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<OsString>,
    /// Make the variables that match managed
    #[arg(long, value_name = "GLOB")]
    managed: Vec<OsString>,
    /// Make the variables that match pinned
    #[arg(long, value_name = "GLOB")]
    pinned: Vec<OsString>,
    /// Expose the variables that match, and batch the atomic adds to them
    #[arg(long, value_name = "GLOB")]
    counter: Vec<OsString>,
    /// Make the variables that match streams: each volatile store appends a record
    #[arg(long, value_name = "GLOB")]
    stream: Vec<OsString>,
    /// Under -fgpu-rdc, do not let other host files use the names of the variables that match
    #[arg(long, value_name = "GLOB")]
    pub no_alias: Vec<OsString>,
    /// How coverage and counter variables are updated; `atomic` is the slow reference
    #[arg(long, value_name = "HOW", value_parser = ["batched", "atomic"])]
    counters: Option<String>,
    /// Under -fgpu-rdc, whether code that calls into other units is held to the plain build's registers
    #[arg(long, value_name = "HOW", value_parser = ["limited", "unlimited"])]
    callers: Option<String>,
    /// Has no effect but to change the command line, so that compiler caches miss
    #[arg(long, value_name = "TEXT")]
    stamp: Vec<OsString>,
    /// The suffix for one unit's own variables
    #[arg(long, value_name = "ID")]
    pub cuid: Option<OsString>,
    /// Write the device module's manifest
    #[arg(long, value_name = "FILE")]
    pub emit_manifest: Option<OsString>,
    /// Register what this manifest lists; give one for each architecture
    #[arg(long, value_name = "FILE")]
    pub manifest: Vec<OsString>,
}

#[derive(Args)]
pub struct Rewrite {
    /// .ll and .bc files, folders of them, or - for standard input
    #[arg(value_name = "FILE|DIR", default_value = "-")]
    pub inputs: Vec<PathBuf>,
    /// The file to write, or the folder for several inputs [default: standard output]
    #[arg(short, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Write text rather than bitcode
    #[arg(short = 'S')]
    pub text: bool,
    /// Write bitcode even to a terminal
    #[arg(short)]
    pub force: bool,
    /// Say what was exposed
    #[arg(short, long)]
    pub verbose: bool,
    /// Embed and register this device image in the host module
    #[arg(long, value_name = "FATBIN")]
    pub image: Option<PathBuf>,
    #[command(flatten)]
    pub pass: PassOptions,
}

#[derive(Args)]
pub struct Inspect {
    /// Files to read, or folders to search
    #[arg(value_name = "FILE|DIR", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub files: Inspect,
    /// Also check that there is code for this GPU, such as sm_90 or gfx90a
    #[arg(long, value_parser = values::architecture)]
    pub arch: Vec<String>,
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
pub struct Build {
    /// Count lines, regions and branches of device and host code, for `devshadow cov`
    #[arg(long, group = "profile")]
    pub coverage: bool,
    /// In CUDA and HIP compiles, cover just the files that match, system headers included
    #[arg(long, value_name = "GLOB", requires = "coverage")]
    pub cover: Vec<OsString>,
    /// As -fprofile-generate, for device code too
    #[arg(long, group = "profile")]
    pub profile_generate: bool,
    /// As -fprofile-use, for device code too
    #[arg(long, value_name = "PROFDATA", group = "profile")]
    pub profile_use: Option<PathBuf>,
    /// Find memory errors and undefined behaviour; CHECKS are UBSan's names, `index-overflow` and `address`
    /// [default: undefined,index-overflow,address]
    #[arg(long, value_name = "CHECKS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(default_missing_value = "undefined,index-overflow,address", value_parser = values::check)]
    pub sanitize: Vec<String>,
    /// Check just the files that match, system headers included; `address` checks all
    #[arg(long, value_name = "GLOB", requires = "sanitize")]
    pub sanitize_in: Vec<OsString>,
    /// Give a fuzzer the device's edges and comparisons; `cc` does so unasked when it sees -fsanitize=fuzzer
    #[arg(long)]
    pub feedback: bool,
    /// Supply the macros and functions that nvcc has; `cc` also takes nvcc's options and dialect
    #[arg(long)]
    pub nvcc_compat: bool,
    #[command(flatten)]
    pub pass: PassOptions,
}

impl Build {
    /// Those of `--sanitize` that clang makes.
    pub fn ubsans_checks(&self) -> Vec<String> {
        self.sanitize.iter().filter(|it| !OWN_CHECKS.contains(&it.as_str())).cloned().collect()
    }

    pub fn has_ubsan(&self) -> bool {
        self.sanitize.iter().any(|it| !OWN_CHECKS.contains(&it.as_str()))
    }

    pub fn checks(&self, name: &str) -> bool {
        self.sanitize.iter().any(|it| it == name)
    }
}

#[derive(Args)]
pub struct Cc {
    /// Print the command and do not run it
    #[arg(long)]
    pub dry_run: bool,
    /// The compiler and its arguments
    #[arg(value_name = "COMPILER ARGS", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub build: Build,
}

#[derive(Args)]
pub struct Flags {
    /// Print the flags for linking, which add the run-time library
    #[arg(long, group = "part")]
    pub link: bool,
    /// Print only the flag that finds devshadow.h, for any compiler
    #[arg(long, group = "part")]
    pub header: bool,
    /// Print only the plugin's path, for opt
    #[arg(long, group = "part")]
    pub plugin: bool,
    /// Print only the path of a program that stands for nvcc
    #[arg(long, group = "part")]
    pub nvcc: bool,
    #[command(flatten)]
    pub for_nvcc: ForNvcc,
    #[command(flatten)]
    pub build: Build,
}

#[derive(Args)]
pub struct Run {
    /// Write every variable to this file; %p, %h and %q{NAME} are filled in
    #[arg(long, value_name = "PATH")]
    pub dump: Option<PathBuf>,
    /// Add a reading to the dump after each launch
    #[arg(long)]
    pub each_launch: bool,
    /// Write the records of every stream to this file; the same patterns are filled in
    #[arg(long, value_name = "PATH")]
    pub trace: Option<PathBuf>,
    /// The memory for records on their way, in each GPU context [default: 64M]
    #[arg(long, value_name = "SIZE", value_parser = values::buffer_size)]
    pub buffer: Option<String>,
    /// What a kernel does when that memory is full [default: wait]
    #[arg(long, value_name = "HOW", value_parser = ["wait", "drop"])]
    pub when_full: Option<String>,
    /// Load this shared library, which can call the functions of devshadow.h
    #[arg(long, value_name = "LIB.so")]
    pub tool: Vec<PathBuf>,
    /// Write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// How long the read at exit, reset or unload waits for kernels [default: 10], and a kernel for a stuck reader [default: for ever]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub timeout: Option<String>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM ARGS", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Cov {
    /// Write web pages, starting at DIR/index.html
    #[arg(long, value_name = "DIR")]
    pub html: Option<PathBuf>,
    /// Write an lcov file, in which a line that has device code takes the device's count
    #[arg(long, value_name = "FILE")]
    pub lcov: Option<PathBuf>,
    /// Write the same as Cobertura's XML
    #[arg(long, value_name = "FILE")]
    pub cobertura: Option<PathBuf>,
    /// Write a summary for a pull request
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// List the lines that did not run in the table
    #[arg(long, conflicts_with = "json")]
    pub show_missing: bool,
    /// Print JSON in place of the table; the command's own output goes to standard error
    #[arg(long)]
    pub json: bool,
    /// Fail if less than this percentage of all lines ran, counted as in the lcov file
    #[arg(long, value_name = "N", value_parser = values::percentage)]
    pub fail_under_lines: Option<f64>,
    /// Fail if less than this percentage of the device's lines ran
    #[arg(long, value_name = "N", value_parser = values::percentage)]
    pub fail_under_device_lines: Option<f64>,
    /// Report on the files that match, by full path, relative path or name, and not on the project's own
    #[arg(long, value_name = "GLOB")]
    pub include: Vec<String>,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Also report on this program or library, though it may not have run
    #[arg(long, value_name = "FILE")]
    pub object: Vec<PathBuf>,
    /// Write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE", requires = "command")]
    pub sarif: Option<PathBuf>,
    /// Keep the counts of tests that are killed with SIGKILL; all must be built for continuous mode
    #[arg(long, requires = "command")]
    pub continuous: bool,
    /// Make no report, and keep what one needs in this new folder
    #[arg(long, value_name = "DIR", requires = "command", conflicts_with_all = [
        "html", "lcov", "cobertura", "markdown", "show_missing", "json", "fail_under_lines",
        "fail_under_device_lines", "include", "exclude", "object", "load", "path_equivalence",
    ])]
    pub save: Option<PathBuf>,
    /// Add a run that --save kept
    #[arg(long, value_name = "DIR")]
    pub load: Vec<PathBuf>,
    /// The sources that were built in OLD are now in NEW
    #[arg(long, value_name = "OLD,NEW", value_parser = values::two_folders)]
    pub path_equivalence: Vec<(PathBuf, PathBuf)>,
    /// What runs the tests, such as ctest
    #[arg(value_name = "COMMAND", required_unless_present = "load", trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Show {
    /// Dumps or traces, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Print JSON
    #[arg(long, group = "format")]
    pub json: bool,
    /// Print CSV, with a row for each value or record
    #[arg(long, group = "format")]
    pub csv: bool,
    /// Write the same rows as a Parquet file
    #[arg(long, value_name = "FILE", group = "format")]
    pub parquet: Option<PathBuf>,
    /// Add up all copies of each variable, by label if it has labels; count a trace's records
    #[arg(long)]
    pub sum: bool,
    /// Show what each launch has changed, from --each-launch; with --sum, each kernel
    #[arg(long)]
    pub changes: bool,
    /// Leave out the elements that are zero
    #[arg(long)]
    pub nonzero: bool,
    /// Put each variable's largest elements first; a structure's by its first field, or this one
    #[arg(long, value_name = "FIELD", require_equals = true, num_args = 0..=1, default_missing_value = "")]
    pub sort: Option<String>,
    /// Keep each variable's N largest elements, or a trace's first N records
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

impl PassOptions {
    /// Each as the pass's key and a value.
    pub fn pairs(&self) -> Vec<(&'static str, &[u8])> {
        let lists = [
            ("include", &self.include[..]),
            ("exclude", &self.exclude),
            ("managed", &self.managed),
            ("pinned", &self.pinned),
            ("counter", &self.counter),
            ("stream", &self.stream),
            ("no-alias", &self.no_alias),
            ("stamp", &self.stamp),
            ("cuid", self.cuid.as_slice()),
            ("emit-manifest", self.emit_manifest.as_slice()),
            ("manifest", &self.manifest),
        ];
        lists
            .into_iter()
            .flat_map(|(key, values)| values.iter().map(move |value| (key, value.as_bytes())))
            .chain(self.counters.iter().map(|how| ("counters", how.as_bytes())))
            .chain(self.callers.iter().map(|how| ("callers", how.as_bytes())))
            .collect()
    }
}

pub fn command() -> clap::Command {
    let majors = Vec::from_iter(crate::assets::plugin_majors().iter().map(u32::to_string));
    Cli::command().version(format!("{} (LLVM {})", env!("CARGO_PKG_VERSION"), majors.join(", ")))
}

pub fn parse() -> Command {
    let mut words: Vec<_> = std::env::args_os().collect();
    // Another program gets its `@` arguments as they are.
    if words
        .get(1)
        .is_some_and(|first| ["build", "cc", "run", "cov", "shim"].iter().all(|it| first != it))
    {
        words = devshadow_common::command_line::expand_response_files(words);
    }
    let parsed = Cli::from_arg_matches(&command().get_matches_from(words));
    parsed.unwrap_or_else(|error| error.exit()).command
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_option_of_the_pass_has_its_flag() {
        let command = super::command();
        let cc = command.find_subcommand("cc").unwrap();
        for key in devshadow_common::options::KEYS {
            assert!(cc.get_arguments().any(|flag| flag.get_long() == Some(key)), "no --{key}");
        }
    }
}
