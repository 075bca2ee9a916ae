//! `devshadow cc` and `devshadow flags`: getting devshadow into a build.

mod aliases;
mod compiler;
mod flags;
mod fuzz;
mod host_only;
mod invocation;
mod sanitize;
mod ubsan_runtime;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use devshadow_common::command_line::Language;
use devshadow_common::diagnostic::Diagnostic;

use self::compiler::Compiler;
pub use self::flags::check;
use self::invocation::Invocation;
use crate::arguments::{Build, Cc, Flags};
use crate::assets::{self, Plugin};
use crate::captured;
use crate::report::{self, Failure, Result};
use crate::toolchain::Clang;
use crate::{dialect, files, nvcc, sys};

pub fn print(arguments: &Flags) -> Result {
    if !arguments.for_nvcc.arch.is_empty() || !arguments.for_nvcc.pass_plugin.is_empty() {
        return Err(Failure::Usage("`--arch` and `--pass-plugin` go with `--nvcc`".into()));
    }
    let prefix = assets::prefix()?;
    print_words(&match arguments {
        Flags { link: true, build, .. } => {
            // These flags may be for a shared library.
            let runtime = build.has_ubsan().then(|| ubsan_runtime::link_flags(None)).transpose()?;
            let for_driver = Vec::from_iter(sanitize::for_link(&build.ubsans_checks()));
            [
                flags::link(&prefix, build, build.feedback),
                for_driver,
                runtime.flatten().unwrap_or_default(),
            ]
            .concat()
        }
        Flags { header: true, .. } => flags::header(&prefix),
        Flags { plugin: true, .. } => return files::print_path(&plugin_for_path()?.path),
        Flags { build, .. } => Vec::from_iter(
            sanitize::for_driver(&build.ubsans_checks()).into_iter().chain(flags::gpu_compile(
                &prefix,
                &plugin_for_path()?,
                build,
                &[],
                None,
                true,
                if build.feedback { fuzz::for_libfuzzer() } else { Vec::new() },
            )?),
        ),
    })
}

/// Where no compiler is named, the `clang++` on the PATH chooses among several plugins.
fn plugin_for_path() -> Result<Plugin> {
    let clang =
        (assets::plugin_majors().len() > 1).then(|| Clang::at("clang++".as_ref())).flatten();
    clang
        .map(|it| assets::plugin(it.major))
        .transpose()?
        .flatten()
        .map_or_else(assets::own_plugin, Ok)
}

/// A compiler's command with our flags added.
pub fn instrumented(command: &[OsString], build: &Build) -> Result<Vec<OsString>> {
    let command = with_host_checks(command, &build.ubsans_checks())?;
    let added = flags_for(&Invocation::new(&command), &assets::prefix()?, build)?;
    let is_profiled =
        flags::host_profile(build).is_some() && added.iter().any(|flag| flag == "-Xarch_host");
    let words = invocation::with_flags(&command, added);
    Ok(if is_profiled { invocation::with_profile_flags_for_host(words) } else { words })
}

/// What a link by any compiler needs for objects that `clang` has built with `build`, in the linker's own words.
pub fn for_linker(build: &Build, clang: &Clang) -> Result<Vec<OsString>> {
    let mut flags = flags::link(&assets::prefix()?, build, build.feedback);
    if build.has_ubsan() {
        flags.extend(ubsan_runtime::link_flags(Some(clang.clone()))?.into_iter().flatten());
        flags.extend(ubsan_runtime::exports());
    }
    let for_linker = |flag: OsString| match flag.to_str().unwrap_or_default() {
        "-Xlinker" => Vec::new(),
        "-pthread" => ["-lpthread", "-lrt", "-lm"].map(Into::into).into(),
        "-fprofile-instr-generate" | "-fprofile-generate" => ["-u__llvm_profile_runtime".into()]
            .into_iter()
            .chain(clang.runtime("profile").map(Into::into))
            .collect(),
        text => match text.strip_prefix("-Wl,") {
            Some(list) => list.split(',').map(Into::into).collect(),
            None => vec![flag],
        },
    };
    Ok(flags.into_iter().flat_map(for_linker).collect())
}

/// The compiler's exit status and signals are the command's own.
pub fn cc(arguments: &Cc) -> Result {
    let (prefix, build) = (assets::prefix()?, &arguments.build);
    let mut words = match build.nvcc_compat {
        true => instrumented(&nvcc::in_clang_command(&arguments.command)?, build)?,
        false => instrumented(&arguments.command, build)?,
    };
    if arguments.dry_run {
        return print_words(&words);
    }

    let asked = Invocation::new(&words);
    let (program, links) = (words[0].clone(), asked.links());
    let cannot_run = |error| compiler::cannot_run(program.as_ref(), &error);
    let link = |words: &[OsString]| sys::supervise(&mut to_run(words, &prefix)).map_err(cannot_run);
    let mut status = if build.nvcc_compat && asked.has_input(Language::Gpu) {
        let compiled =
            dialect::compile(|more| to_run(&invocation::with_flags(&words, more), &prefix))?;
        dialect::show_messages(&compiled);
        words = invocation::with_flags(&words, compiled.flags);
        compiled.status
    } else if asked.compiles_relocatable_code() {
        let colours = asked.may_use_colours().then(|| "-fcolor-diagnostics".into());
        let compiled = captured::compile(|more| {
            to_run(
                &invocation::with_flags(&words, more.into_iter().chain(colours.clone()).collect()),
                &prefix,
            )
        })?;
        _ = io::stderr().write_all(&compiled.messages);
        words = invocation::with_flags(&words, compiled.flags);
        compiled.status
    } else if links {
        link(&words)?
    } else {
        return Err(cannot_run(to_run(&words, &prefix).exec()));
    };
    if let Some(again) = (links && status.success())
        .then(|| aliases::relink(&words, &build.pass.no_alias))
        .transpose()?
        .flatten()
    {
        log::debug!("linking again, since the alias of a variable hides a shared library's");
        status = link(&again.words)?;
    }
    sys::end_like(status)
}

pub fn to_run(words: &[OsString], prefix: &Path) -> Command {
    log::debug!("running {words:?}");
    let mut command = Command::new(&words[0]);
    // The options are flags by now, where a compiler cache can see them.
    command.args(&words[1..]).env_remove(flags::OPTIONS_VARIABLE);
    // Other languages find devshadow.h this way, with their arguments unchanged.
    for variable in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
        let earlier = env::var_os(variable).filter(|paths| !paths.is_empty());
        let paths = earlier.iter().flat_map(env::split_paths).chain([prefix.join("include")]);
        command.envs(env::join_paths(paths).map(|paths| (variable, paths)));
    }
    command
}

fn with_host_checks(command: &[OsString], names: &[String]) -> Result<Vec<OsString>> {
    let invocation = Invocation::new(command);
    let flags = match [Language::Gpu, Language::Host].map(|it| invocation.has_input(it)) {
        // GCC would make the library depend on a file of its own.
        [false, false] if invocation.links_library_without_runtime() => Vec::new(),
        [false, false] => Vec::from_iter(sanitize::for_link(names).filter(|_| invocation.links())),
        [false, true]
            if names.iter().any(|it| it != "undefined")
                && Compiler::ask(invocation.words)?.is_gcc() =>
        {
            Vec::from_iter(sanitize::for_gcc(names))
        }
        _ => Vec::from_iter(sanitize::for_driver(names)),
    };
    let (start, arguments) = command.split_at(command.len() - invocation.words.len() + 1);
    Ok([start, &flags, arguments].concat())
}

fn flags_for(invocation: &Invocation, prefix: &Path, build: &Build) -> Result<Vec<OsString>> {
    let names_gpu_code = invocation.has_input(Language::Gpu);
    let compiles = names_gpu_code || invocation.has_input(Language::Host);
    let links_profile = invocation.links() && (build.coverage || build.profile_generate);
    let mut added = Vec::new();
    if compiles || links_profile {
        let compiler = Compiler::ask(invocation.words)?;
        let plugin = compiler.plugin();
        log::debug!(
            "{} plans {} jobs, {} GPU code",
            compiler.path.display(),
            compiler.jobs.len(),
            if compiler.compiles_gpu_code() { "with" } else { "with no" }
        );
        if names_gpu_code || compiler.compiles_gpu_code() {
            added = for_gpu_code(invocation, &compiler, prefix, &plugin?, build)?;
        } else if compiles {
            if !compiler.has_answered {
                warn_of_unknown_language(&compiler);
            }
            match (flags::host_profile(build), plugin) {
                (Some(flags), Ok(plugin)) => {
                    added.extend(flags);
                    if build.coverage {
                        added.extend(flags::host_coverage(
                            &plugin,
                            build,
                            compiler.has_own_system_headers(),
                        ));
                    }
                }
                (Some(_), _) if build.coverage && !links_profile => {
                    warn_of_other_compiler(&compiler)
                }
                _ => {}
            }
        }
        if links_profile {
            compiler.plugin()?;
        }
    }
    if invocation.links() {
        added.extend(flags::link(
            prefix,
            build,
            build.feedback || fuzz::is_linked(&invocation.line),
        ));
        if build.has_ubsan() && invocation.links_library_without_runtime() {
            added.extend(ubsan_runtime::link_flags(Clang::at(invocation.words[0].as_ref()))?.ok_or_else(|| {
                Diagnostic::error(
                    "cannot find `libclang_rt.ubsan_standalone`, which a sanitized library needs",
                    format!("install clang's runtimes, such as `libclang-rt-{}-dev`", assets::LLVM_MAJOR),
                )
            })?);
        }
        if let Some(archive) = invocation.cuda_device_runtime().filter(|_| build.nvcc_compat) {
            added.extend([
                "-Xoffload-linker".into(),
                archive.clone().into(),
                "-Xlinker".into(),
                archive.into(),
            ]);
        }
    }
    Ok(added)
}

fn for_gpu_code(
    invocation: &Invocation,
    compiler: &Compiler,
    prefix: &Path,
    plugin: &Plugin,
    build: &Build,
) -> Result<Vec<OsString>> {
    let wants_feedback = fuzz::is_asked_for(&invocation.line);
    let host =
        (wants_feedback || !build.sanitize.is_empty()).then(|| compiler.host_job(invocation.words));
    let host = host.transpose()?.flatten();
    let for_fuzzer = match &host {
        Some(host) if wants_feedback => fuzz::as_on_host(host),
        _ if build.feedback => fuzz::for_libfuzzer(),
        _ => Vec::new(),
    };
    for warning in
        host_only::warnings(&invocation.line, &compiler.jobs, build, !for_fuzzer.is_empty())
    {
        report::say(None, &warning);
    }
    let (passes, has_system_headers) =
        (invocation.plugins(&compiler.jobs), compiler.has_own_system_headers());
    let mut flags = flags::gpu_compile(
        prefix,
        plugin,
        build,
        &passes,
        host.as_ref(),
        has_system_headers,
        for_fuzzer,
    )?;
    // Since CUDA 13, nvcc adds this folder for Thrust, CUB and libcu++.
    let cccl = compiler
        .cuda_headers()
        .map(|it| it.join("cccl"))
        .filter(|it| build.nvcc_compat && it.exists());
    flags.extend(cccl.map(|folder| files::joined("-isystem", folder)));
    let wants_mcdc = build.coverage && invocation.asks_for_mcdc();
    flags.extend(flags::for_every_job(wants_mcdc.then_some("-fcoverage-mcdc")));
    Ok(flags)
}

/// Its files have no counts to give, but still link.
fn warn_of_other_compiler(compiler: &Compiler) {
    let warning = Diagnostic::warning(
        format!(
            "this file is left out of the coverage report, since only clang {} can count it",
            assets::LLVM_MAJOR
        ),
        "compile it with that clang; in CMake, set CMAKE_CXX_COMPILER and CMAKE_C_COMPILER",
    );
    report::say(Some(&files::label(compiler.path)), &warning);
}

fn warn_of_unknown_language(compiler: &Compiler) {
    let warning = Diagnostic::warning(
        "cannot tell whether it compiles GPU code, since it does not answer `-###`; the plugin was not added",
        "if it does, add `-x cuda` or `-x hip` before the source file",
    );
    report::say(Some(&files::label(compiler.path)), &warning);
}

/// Words are quoted only if they must be, since `$(devshadow flags)` in a shell removes no quotes.
fn print_words(words: &[OsString]) -> Result {
    let quote = |word: &OsString| {
        let is_plain = word.as_bytes().iter().all(|byte| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_+=,./:@%*?".contains(byte)
        });
        let quoted = (!is_plain || word.is_empty())
            .then(|| shlex::bytes::try_quote(word.as_bytes()).ok())
            .flatten();
        quoted.map_or_else(|| word.as_bytes().to_vec(), |quoted| quoted.into_owned())
    };
    let line = words.iter().map(quote).collect::<Vec<_>>().join(&b' ');
    files::print(|out| out.write_all(&line).and_then(|()| writeln!(out)))
}
