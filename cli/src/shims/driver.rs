//! Our `nvcc`. It compiles the CUDA files of a command, and leaves all else to the real one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::folder::Shims;
use super::journal::{self, Entry, Route, Source};
use super::{by_clang, by_nvcc, real_nvcc};
use crate::files::{self, full_path};
use crate::nvcc::{Phase, Request, Target, Unit};
use crate::report::{Failure, Result};
use crate::sys;
use crate::toolchain::{Plan, Toolkit, on_path};

/// Where build systems try the compiler out. They read what it prints, and keep nothing that it makes.
const PROBES: [&str; 5] =
    [CMAKES_FIRST_PROBE, "CMakeScratch", "CMakeTmp", "meson-private", "flag_check.cu"];
const CMAKES_FIRST_PROBE: &str = "CompilerIdCUDA";
const CMAKES_QUESTION: &str = "__cmake_determine_cuda";

pub fn run(shims: Shims, given: &[OsString]) -> Result {
    let [before, after] = [Toolkit::PREPENDED_FLAGS, Toolkit::APPENDED_FLAGS]
        .map(|variable| real_nvcc::flags_in(variable).into_iter().map(OsString::from));
    let mut words = Vec::from_iter(before.chain(given.iter().cloned()).chain(after));
    let request = Request::parse(words.iter().map(|it| it.to_string_lossy().into_owned()));
    let sources = Vec::from_iter(request.inputs().filter(|it| request.is_cuda(it)));
    let program = PathBuf::from(request.named_output().unwrap_or("a.out"));
    let output = match (request.phase(), sources.first()) {
        (Phase::Link, _) | (_, None) => program,
        (_, Some(source)) => request.output(source),
    };
    let shims = in_force(shims, &output)?;

    let places =
        Vec::from_iter(sources.iter().map(full_path).chain([full_path(&output), full_path(".")]));
    let is_in = |folder: &str| places.iter().any(|path| path.iter().any(|it| it == folder));
    if is_in(CMAKES_FIRST_PROBE) {
        // CMake will link with the host compiler that this command shows.
        let real = on_path(request.host_compiler()).next();
        words.extend(
            real.map(|it| shims.host_compiler(&it))
                .transpose()?
                .map(|it| files::joined("-ccbin=", it)),
        );
    }
    if request.inputs().eq([CMAKES_QUESTION]) {
        return answer_cmake(&shims, &words);
    }
    let compiles =
        !sources.is_empty() || request.phase() == Phase::Link && request.inputs().count() > 0;
    if !compiles || request.phase() == Phase::Text || PROBES.into_iter().any(is_in) {
        return real_nvcc::run(&shims, &words);
    }
    let targets = match request.phase() {
        Phase::OwnIr => Err("only nvcc can write that kind of file"),
        _ if words.iter().any(|it| it.to_str().is_none()) => Err("its command is not UTF-8"),
        _ => targets(&shims, &request)?.ok_or("its architectures are not known"),
    };
    match targets {
        Ok(targets) => {
            let mut request = request.clone();
            if request.wants_lto() || !shims.settings.for_nvcc.arch.is_empty() {
                request.replace_architectures(&targets);
            }
            build(&shims, &request, &targets, &output)
        }
        Err(why) => {
            real_nvcc::run(&shims, &words)?;
            let plain = |path| Source {
                path: full_path(path),
                route: Route::PlainNvcc(why.into()),
                architectures: 0,
            };
            Entry::add(&output, &shims.folder, sources.iter().map(plain).collect())
        }
    }
}

/// CMake takes the toolkit's folder from this answer, and FindCUDA then runs the nvcc in there.
fn answer_cmake(shims: &Shims, words: &[OsString]) -> Result {
    let output = real_nvcc::command(shims, words).output();
    let output =
        output.map_err(|error| Failure::cannot_run(&shims.settings.toolkit.nvcc, &error))?;
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        match line.starts_with("#$ TOP=") {
            true => eprintln!("#$ TOP={}", shims.cuda().display()),
            false => eprintln!("{line}"),
        }
    }
    sys::end_like(output.status)
}

/// Those of the `devshadow build` that is running, or else of the one that has last built this output.
fn in_force(own: Shims, output: &Path) -> Result<Shims> {
    let earlier = || {
        // The path that `devshadow flags --nvcc` prints means its own options.
        journal::entry_of(output).filter(|_| own.settings.is_of_a_build).map(|it| it.shims)
    };
    match env::var_os(Shims::VARIABLE).map(PathBuf::from).or_else(earlier).filter(|it| it.exists())
    {
        Some(other) if other != own.folder => own.with_options_of(Shims::open(&other)?),
        _ => Ok(own),
    }
}

/// Nothing if nvcc refuses them.
fn targets(shims: &Shims, request: &Request) -> Result<Option<Vec<Target>>> {
    let mut targets = request.architectures().targets();
    if targets.is_none() {
        let mut nvcc = real_nvcc::command(shims, &request.architecture_words());
        let pairs = Plan::of(nvcc.args(["-c", "probe.cu"]))?.unwrap_or_default().architectures();
        targets = Target::grouped(pairs.iter().map(|it| (&*it.0, it.1.clone())));
    }
    let gpus = &shims.settings.for_nvcc.arch;
    // PTX may be meant for any GPU, and has only one architecture anyway.
    let is_narrowed = !gpus.is_empty() && ![Phase::Ptx, Phase::Cubin].contains(&request.phase());
    Ok(targets.map(|all| if is_narrowed { Target::narrowed(&all, gpus) } else { all }))
}

fn build(shims: &Shims, request: &Request, targets: &[Target], program: &Path) -> Result {
    let cannot_write = |error| Failure::cannot_write(&env::temp_dir(), error);
    let (scratch, links) =
        (tempfile::tempdir().map_err(cannot_write)?, request.phase() == Phase::Link);
    if !links && request.named_output().is_some() && request.inputs().count() > 1 {
        // nvcc refuses this, and says why.
        return real_nvcc::run(
            shims,
            &request.with_inputs(request.inputs().map(Into::into).collect()),
        );
    }
    let (mut inputs, mut sources) = (Vec::new(), Vec::new());
    for (number, source) in request.inputs().enumerate() {
        if !request.is_cuda(source) {
            inputs.push(source.to_owned());
            continue;
        }
        let scratch = scratch.path().join(number.to_string());
        fs::create_dir(&scratch).map_err(cannot_write)?;
        // In an archive, the member is named after the source.
        let temporary =
            scratch.join(Path::new(source).with_extension("o").file_name().unwrap_or_default());
        let output = if links { temporary } else { request.output(source) };
        let route =
            compile(shims, &Unit { request, source, targets, output: &output, scratch: &scratch })?;
        let source = Source { path: full_path(source), route, architectures: targets.len() };
        if links {
            inputs.push(output.to_string_lossy().into_owned());
            sources.push(source);
        } else {
            Entry::add(&output, &shims.folder, vec![source])?;
        }
    }
    if !inputs.is_empty() {
        real_nvcc::run(shims, &request.with_inputs(inputs))?;
    }
    if links { Entry::add(program, &shims.folder, sources) } else { Ok(()) }
}

fn compile(shims: &Shims, unit: &Unit) -> Result<Route> {
    let Err(why) = by_clang::compile(shims, unit)? else { return Ok(Route::Clang) };
    log::debug!("the real nvcc builds {}: {why}", unit.source);
    let wants_flags = shims.settings.build.coverage && why != by_clang::FOR_OPTIX;
    by_nvcc::compile(shims, unit, why, wants_flags)
}
