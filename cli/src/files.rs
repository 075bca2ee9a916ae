//! Reading inputs and writing to standard output.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use devshadow_formats::Name;

use crate::report::{Failure, Result};

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A path as one line of text.
pub fn label(path: &Path) -> String {
    if is_standard_stream(path) {
        "<stdin>".into()
    } else {
        Name::from(path.as_os_str().as_bytes()).to_string()
    }
}

pub fn path_of(name: &Name) -> &Path {
    OsStr::from_bytes(name.as_bytes()).as_ref()
}

/// Without `.` and `..`, as LLVM spells a path: it follows no links.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        match part {
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            part => tidy.push(part),
        }
    }
    tidy
}

/// Finds the usual mistakes in the path of a file that is to be written later.
pub fn check_writable(path: &Path) -> Result {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    match (folder.is_some_and(|folder| !folder.is_dir()), path.is_dir()) {
        (true, _) => Err(Failure::cannot_write(path, io::ErrorKind::NotFound.into())),
        (_, true) => Err(Failure::cannot_write(path, io::ErrorKind::IsADirectory.into())),
        _ => Ok(()),
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if is_standard_stream(path) {
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        fs::read(path)
    };
    read.map_err(|error| Failure::cannot_read(path, error))
}

pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .map_err(|error| Failure::cannot_write(Path::new("<stdout>"), error))
}

pub fn print_json(value: &impl serde::Serialize) -> Result {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// The files under a folder, in a fixed order, leaving out the folder `skip`.
pub fn walk(folder: &Path, skip: Option<&Path>) -> Result<Vec<PathBuf>> {
    let skip = skip.and_then(|skip| fs::canonicalize(skip).ok());
    let is_skipped = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && skip.is_some()
            && fs::canonicalize(entry.path()).ok() == skip
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_skipped(entry))
    {
        let entry =
            entry.map_err(|error| Failure::cannot_read(error.path().unwrap_or(folder), &error))?;
        files.extend(Some(entry.into_path()).filter(|path| path.is_file()));
    }
    Ok(files)
}

pub fn has_ir_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll" || extension == "bc")
}
