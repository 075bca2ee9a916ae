//! Finding a program, and asking it a short question.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// Each program that a shell could take `name` for, the first being the one that it does.
pub fn on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let places = match name.as_ref() {
        path if path.components().count() > 1 => vec![path.to_owned()],
        name => env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .map(|it| it.join(name))
            .collect(),
    };
    let can_run = |it: &PathBuf| {
        fs::metadata(it).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    places.into_iter().filter(can_run).flat_map(path::absolute)
}

/// The path that a compiler prints for a flag such as `-print-resource-dir`.
pub fn answer(program: &Path, flag: &str) -> Option<PathBuf> {
    let output = Command::new(program).arg(flag).stdin(Stdio::null()).output().ok()?;
    let line = output.stdout.trim_ascii_end();
    (output.status.success() && !line.is_empty()).then(|| OsStr::from_bytes(line).into())
}
