//! The flags themselves.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use devshadow_common::command_line::CommandLine;
use devshadow_common::options::{ADDRESS, OWN_CHECKS, Options};
use devshadow_formats::{abi, feedback};

use super::{fuzz, sanitize};
use crate::arguments::Build;
use crate::assets::{self, Plugin};
use crate::files::joined;
use crate::report::{Failure, Result};

pub const OPTIONS_VARIABLE: &str = "DEVSHADOW_OPTIONS";

/// The calls that the run-time library has wrappers for.
const WRAPPED: &[&str] = include!(concat!(env!("OUT_DIR"), "/wrapped.rs"));

/// The driver passes these to every job unread, where it would drop profiling flags from the device's.
pub fn for_every_job(
    flags: impl IntoIterator<Item = impl Into<OsString>>,
) -> impl Iterator<Item = OsString> {
    flags.into_iter().flat_map(|flag| ["-Xclang".into(), flag.into()])
}

pub fn header(prefix: &Path) -> Vec<OsString> {
    vec![joined("-isystem", prefix.join("include"))]
}

/// `passes` are the user's own plugins, and `host` is the host job, where they are known.
/// `may_have_system_headers` is false if it is known that none of the project's is under `-isystem`.
/// `for_fuzzer` are the device job's flags for SanitizerCoverage.
pub fn gpu_compile(
    prefix: &Path,
    plugin: &Plugin,
    build: &Build,
    passes: &[PathBuf],
    host: Option<&CommandLine>,
    may_have_system_headers: bool,
    for_fuzzer: Vec<OsString>,
) -> Result<Vec<OsString>> {
    let mut flags = vec![joined("-fpass-plugin=", &plugin.path)];
    // By name, since clang pastes this between quotes, and a folder's name may hold one.
    flags.extend(["-include".into(), "devshadow_managed.h".into()]);
    flags.extend(header(prefix));
    if build.nvcc_compat {
        flags.extend(["-include".into(), "devshadow_nvcc.h".into()]);
    }

    if build.checks(ADDRESS) {
        flags.extend(["-include".into(), "devshadow_torch.h".into()]);
    }

    let manifests = build.pass.manifest.iter().map(PathBuf::from);
    let inputs: Vec<_> = [plugin.path.clone()]
        .into_iter()
        .chain(passes.iter().cloned())
        .chain(manifests)
        .chain(build.profile_use.clone())
        .collect();
    let mut options = options(build, &inputs, host.is_some())?;
    options.extend((!for_fuzzer.is_empty()).then(|| b"feedback".to_vec()));
    flags.extend(
        options.iter().map(|option| joined("-fplugin-arg-devshadow-", OsStr::from_bytes(option))),
    );
    // Make and Ninja learn of these from the dependency file. A new command brings a new plugin.
    let dependencies = inputs.into_iter().chain(env::current_exe()).filter(|file| file.exists());
    flags.extend(for_every_job(dependencies.map(|file| joined("-fdepfile-entry=", file))));

    flags.extend(
        host_profile(build).into_iter().flatten().flat_map(|flag| ["-Xarch_host".into(), flag]),
    );
    flags.extend(device_profile(build, plugin.llvm));
    if !build.cover.is_empty() || build.coverage && may_have_system_headers {
        flags.extend(system_header_coverage());
    }
    if OWN_CHECKS.iter().any(|it| build.checks(it)) {
        // With this, clang keeps each instruction's place in the source, and writes nothing more.
        flags.extend(for_every_job(["-opt-record-format", "yaml"]));
    }
    if build.checks(ADDRESS)
        && host.is_some_and(|it| it.values_joined("-debug-info-kind=").next().is_none())
    {
        // A report names the lines that have allocated and freed.
        flags.extend(["-Xarch_host", "-gline-tables-only"].map(OsString::from));
    }
    if build.has_ubsan() {
        let given = || Ok(sanitize::as_given(&build.sanitize));
        flags.extend(for_every_job(host.map_or_else(given, sanitize::as_on_host)?));
        // Clang 23 gives HIP's device jobs the host's checks, also those that a GPU cannot have.
        let unfit = ["-Xarch_device", "-fno-sanitize=function,vptr,local-bounds"];
        flags.extend(unfit.into_iter().filter(|_| plugin.llvm >= 23).map(OsString::from));
    }
    if build.has_ubsan() || !for_fuzzer.is_empty() {
        // For HIP, the driver would say that it drops `-fsanitize` from the device jobs.
        flags.push("-Wno-option-ignored".into());
    }
    flags.extend(for_every_job(for_fuzzer));
    Ok(flags)
}

/// Clang maps system headers only when told to. The plugin then leaves the toolchain's out.
fn system_header_coverage() -> impl Iterator<Item = OsString> {
    for_every_job(["-mllvm", "-system-headers-coverage"])
}

/// For a C or C++ file, which the plugin outlines and leaves unwanted files out of.
pub fn host_coverage(
    plugin: &Plugin,
    build: &Build,
    has_own_system_headers: bool,
) -> Vec<OsString> {
    let covers =
        build.cover.iter().map(|glob| OsString::from_iter(["cover=".as_ref(), glob.as_os_str()]));
    let options = ["coverage".into()].into_iter().chain(covers);
    let options = options.map(|option| joined("-fplugin-arg-devshadow-", option));
    let plugin = joined("-fpass-plugin=", &plugin.path);
    let maps_system_headers = has_own_system_headers || !build.cover.is_empty();
    let for_headers = system_header_coverage().filter(|_| maps_system_headers);
    [plugin].into_iter().chain(options).chain(for_headers).collect()
}

pub fn check(build: &Build) -> Result {
    options(build, &[], false).map(drop)
}

/// Checked here, so that a mistake is reported once and not by every job.
fn options(build: &Build, inputs: &[PathBuf], knows_host: bool) -> Result<Vec<Vec<u8>>> {
    let ambient = env::var_os(OPTIONS_VARIABLE).unwrap_or_default();
    let ambient =
        Options::unwrapped(ambient.as_bytes()).split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
    let mut options: Vec<_> =
        ambient.filter(|option| !option.is_empty()).map(<[u8]>::to_vec).collect();
    let covers = build.cover.iter().map(|glob| ("cover", glob.as_bytes()));
    let checked = build.sanitize_in.iter().map(|glob| ("sanitize-in", glob.as_bytes()));
    for (key, value) in build.pass.pairs().into_iter().chain(covers).chain(checked) {
        if value.contains(&b';') {
            return Err(Failure::Usage(format!(
                "the value of `--{key}` holds a `;`, which separates the pass's options"
            )));
        }
        options.push([key.as_bytes(), b"=", value].concat());
    }
    options.extend((build.coverage || build.profile_generate).then(|| b"coverage".to_vec()));
    let sanitize = if knows_host { "sanitize=as-on-host" } else { "sanitize" };
    options.extend(build.has_ubsan().then(|| sanitize.into()));
    options.extend(
        OWN_CHECKS.iter().filter(|it| build.checks(it)).map(|it| format!("sanitize={it}").into()),
    );
    Options::parse(&options.join(&b';'))?;

    // ccache does not look inside these files, so the command line must change when they do.
    let mut digest = md5::Context::new();
    inputs.iter().for_each(|file| digest.consume(fs::read(file).unwrap_or_default()));
    options.push(format!("stamp={:x}", digest.finalize()).into());
    Ok(options)
}

pub fn host_profile(build: &Build) -> Option<Vec<OsString>> {
    match build {
        Build { coverage: true, .. } => {
            Some(vec!["-fprofile-instr-generate".into(), "-fcoverage-mapping".into()])
        }
        Build { profile_generate: true, .. } => Some(vec!["-fprofile-generate".into()]),
        Build { profile_use, .. } => {
            profile_use.as_ref().map(|file| vec![joined("-fprofile-use=", file)])
        }
    }
}

fn device_profile(build: &Build, llvm: u32) -> Vec<OsString> {
    let mut flags = Vec::new();
    if build.coverage {
        flags.extend(for_every_job(["-fprofile-instrument=clang", "-fcoverage-mapping"]));
    }
    if build.profile_generate {
        flags.extend(for_every_job(["-fprofile-instrument=llvm"]));
    }
    if let Some(file) = &build.profile_use {
        flags.extend(for_every_job([joined("-fprofile-instrument-use-path=", file)]));
        flags.extend(for_every_job((llvm >= 22).then_some("-fprofile-instrument-use=llvm")));
    }
    flags
}

/// They work anywhere on a link line: `-u` pulls the library in, and its references to the GPU runtime are weak.
pub fn link(prefix: &Path, build: &Build, has_harness: bool) -> Vec<OsString> {
    let to_linker = |flag: &str, names: &[&str]| {
        format!("-Wl{}", names.iter().map(|name| format!(",{flag}={name}")).collect::<String>())
            .into()
    };
    let is_wrapped = |name: &&str| {
        ![abi::PROFILE_START, feedback::HARNESS].contains(name)
            && (build.checks(ADDRESS) || !abi::concerns_memory(name))
    };
    let wrapped = Vec::from_iter(WRAPPED.iter().copied().filter(is_wrapped));
    let mut flags = vec![
        to_linker("--undefined", &[abi::LIBRARY_NEEDED]),
        "-Xlinker".into(),
        prefix.join(assets::RUNTIME).into(),
        to_linker("--wrap", &wrapped),
        to_linker("--export-dynamic-symbol", abi::EXPORTED),
        "-pthread".into(),
        "-ldl".into(),
    ];
    if let Some(mut profile) = host_profile(build).filter(|_| build.profile_use.is_none()) {
        flags.push(to_linker("--wrap", &[abi::PROFILE_START]));
        flags.push(to_linker("--undefined", &[abi::PROFILE_RUNTIME]));
        flags.push(profile.remove(0));
        // A profile names the binary that wrote it by this.
        flags.extend(build.coverage.then(|| "-Wl,--build-id".into()));
    }
    flags.extend(build.has_ubsan().then(sanitize::print_hook));
    flags.extend(has_harness.then(fuzz::for_link));
    flags
}
