//! `devshadow run`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use devshadow_formats::abi;

use crate::arguments::Run;
use crate::report::{Failure, Result};
use crate::{assets, sys};

/// Becomes the program, so that its exit code, its signals and its process id are its own.
pub fn run(arguments: &Run) -> Result {
    let (program, words) = arguments.command.split_first().expect("clap requires one");
    let mut command = Command::new(program);
    sys::pass_on_signals(command.args(words));
    preload(&mut command, &assets::prefix()?.join(assets::PRELOADED))?;
    let ambient = env::var_os(abi::DUMP_VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
    if let Some(pattern) = arguments.dump.clone().or(ambient) {
        command.env(abi::DUMP_VARIABLE, anchored(&pattern)?);
    }
    command.envs(arguments.timeout.iter().map(|seconds| (abi::TIMEOUT_VARIABLE, seconds)));
    let tools = arguments.tool.iter().map(|path| tool(path)).collect::<Result<Vec<_>>>()?;
    if !tools.is_empty() {
        put_first(&mut command, abi::TOOLS_VARIABLE, tools.join(OsStr::new(":")));
    }
    // AddressSanitizer refuses to start behind any preloaded library, though ours allocates as it expects.
    put_first(&mut command, "ASAN_OPTIONS", "verify_asan_link_order=0");

    let message = format!("cannot run it: {}", command.exec());
    Err(Failure::in_file(program.as_ref(), message, "check its name, the PATH and its permissions"))
}

fn put_first(command: &mut Command, list: &str, item: impl Into<OsString>) {
    let items = [item.into()].into_iter().chain(env::var_os(list).filter(|it| !it.is_empty()));
    command.env(list, Vec::from_iter(items).join(OsStr::new(":")));
}

fn holds(path: &Path, byte: u8) -> bool {
    path.as_os_str().as_bytes().contains(&byte)
}

fn preload(command: &mut Command, library: &Path) -> Result {
    if holds(library, b':') {
        let help = "set XDG_CACHE_HOME to another folder, or install devshadow in one";
        return Err(Failure::in_file(
            library,
            "a library with `:` in its path cannot be preloaded",
            help,
        ));
    }
    match library.parent().zip(library.file_name()) {
        // A space would end the path in the one list, but not in the other.
        Some((folder, name)) if holds(folder, b' ') => {
            put_first(command, "LD_LIBRARY_PATH", folder);
            put_first(command, "LD_PRELOAD", name);
        }
        _ => put_first(command, "LD_PRELOAD", library),
    }
    Ok(())
}

/// The same file for children that start in other folders. A mistake is found before the run, not after.
fn anchored(pattern: &Path) -> Result<PathBuf> {
    let folder = pattern.parent().filter(|it| !it.as_os_str().is_empty() && !holds(it, b'%'));
    if folder.is_some_and(|folder| !folder.is_dir()) {
        return Err(Failure::cannot_write(pattern, io::ErrorKind::NotFound.into()));
    }
    if pattern.is_dir() {
        return Err(Failure::cannot_write(pattern, io::ErrorKind::IsADirectory.into()));
    }
    let here = env::current_dir().unwrap_or_default().into_os_string().into_vec();
    let as_text = Vec::from_iter(here.split(|&byte| byte == b'%')).join(&b"%%"[..]);
    Ok(Path::new(OsStr::from_bytes(&as_text)).join(pattern))
}

fn tool(path: &Path) -> Result<OsString> {
    let path = fs::canonicalize(path).map_err(|error| Failure::cannot_read(path, error))?;
    if holds(&path, b':') {
        return Err(Failure::in_file(
            &path,
            "a tool's path cannot hold a `:`",
            "move or rename it",
        ));
    }
    Ok(path.into())
}
