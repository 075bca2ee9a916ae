//! `devshadow run`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use devshadow_formats::environment;

use crate::arguments::Run;
use crate::environment::put_first;
use crate::findings::Collector;
use crate::report::{Failure, Result};
use crate::{any_build, assets, files, sys};

/// Ends as the program does, unless that has succeeded in spite of a finding.
pub fn run(arguments: &Run) -> Result {
    let mut command = preloaded(&arguments.command)?;
    let mut has_dump = false;
    for (variable, given) in [
        (environment::TRACE_VARIABLE, &arguments.trace),
        (environment::DUMP_VARIABLE, &arguments.dump),
    ] {
        let ambient = env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
        if let Some(pattern) = given.clone().or(ambient) {
            command.env(variable, anchored(&pattern)?);
            has_dump = variable == environment::DUMP_VARIABLE;
        }
    }
    if arguments.each_launch && !has_dump {
        return Err(Failure::Usage(
            "`--each-launch` adds to a dump, so it needs `--dump PATH`".into(),
        ));
    }
    if arguments.trace.is_some() && arguments.trace == arguments.dump {
        return Err(Failure::Usage("`--dump` and `--trace` need a file each".into()));
    }
    let settings = [
        (environment::EACH_LAUNCH_VARIABLE, arguments.each_launch.then_some("1")),
        (environment::TIMEOUT_VARIABLE, arguments.timeout.as_deref()),
        (environment::BUFFER_VARIABLE, arguments.buffer.as_deref()),
        (environment::WHEN_FULL_VARIABLE, arguments.when_full.as_deref()),
    ];
    command.envs(settings.into_iter().filter_map(|(variable, value)| Some((variable, value?))));
    let tools = arguments.tool.iter().map(|path| tool(path)).collect::<Result<Vec<_>>>()?;
    if !tools.is_empty() {
        put_first(&mut command, environment::TOOLS_VARIABLE, tools.join(OsStr::new(":")));
    }
    let findings = Collector::new(arguments.sarif.as_deref())?;
    findings.attach(&mut command);
    let status = sys::run(&mut command)?;
    any_build::warn_of_unchecked_files();
    match findings.conclude() {
        concluded if status.success() => concluded,
        concluded => {
            _ = concluded.map_err(Failure::report);
            sys::end_like(status)
        }
    }
}

/// A program and its arguments, with the run-time library in front of it and its children.
pub fn preloaded(words: &[OsString]) -> Result<Command> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    any_build::continue_in(&mut command);
    let prefix = assets::prefix()?;
    preload(&mut command, &prefix.join(assets::PRELOADED));
    put_first(&mut command, "PYTHONPATH", prefix.join(assets::PYTHON));
    // AddressSanitizer refuses to start behind any preloaded library, though ours allocates as it expects.
    put_first(&mut command, "ASAN_OPTIONS", "verify_asan_link_order=0");
    Ok(command)
}

fn preload(command: &mut Command, library: &Path) {
    match library.parent().zip(library.file_name()) {
        // A space would end the path in the one list, but not in the other.
        Some((folder, name)) if files::holds_any(folder, b" ") => {
            put_first(command, "LD_LIBRARY_PATH", folder);
            put_first(command, "LD_PRELOAD", name);
        }
        _ => put_first(command, "LD_PRELOAD", library),
    }
}

/// The same file for children that start in other folders. A mistake is found before the run, not after.
fn anchored(pattern: &Path) -> Result<PathBuf> {
    if !pattern.parent().is_some_and(|folder| files::holds_any(folder, b"%")) {
        files::check_writable(pattern)?;
    }
    let here = env::current_dir().unwrap_or_default().into_os_string().into_vec();
    let as_text = Vec::from_iter(here.split(|&byte| byte == b'%')).join(&b"%%"[..]);
    Ok(Path::new(OsStr::from_bytes(&as_text)).join(pattern))
}

fn tool(path: &Path) -> Result<OsString> {
    let path = fs::canonicalize(path).map_err(|error| Failure::cannot_read(path, error))?;
    if files::holds_any(&path, b":") {
        return Err(Failure::in_file(
            &path,
            "a tool's path cannot hold a `:`",
            "move or rename it",
        ));
    }
    Ok(path.into())
}
