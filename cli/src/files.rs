//! Reading inputs and writing to standard output.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use devshadow_common::output::write_atomically;
use devshadow_common::paths::tidy;
use devshadow_formats::Name;

pub use crate::label::{is_standard_stream, label};
use crate::report::{Failure, Result};

pub fn path_of(name: &Name) -> &Path {
    OsStr::from_bytes(name.as_bytes()).as_ref()
}

pub fn name_of(path: &Path) -> Name {
    path.as_os_str().as_bytes().into()
}

/// From the root, through whatever links it names.
pub fn full_path(path: impl AsRef<Path>) -> PathBuf {
    tidy(&path::absolute(path).unwrap_or_default())
}

/// Finds the usual mistakes in the path of a file that is to be written later.
pub fn check_writable(path: &Path) -> Result {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    match (folder.is_some_and(|folder| !folder.is_dir()), path.is_dir()) {
        (true, _) => Err(Failure::cannot_write(path, io::ErrorKind::NotFound.into())),
        (_, true) => Err(Failure::cannot_write(path, io::ErrorKind::IsADirectory.into())),
        _ if path.exists() || is_standard_stream(path) => Ok(()),
        _ => tempfile::tempfile_in(folder.unwrap_or(".".as_ref()))
            .map(drop)
            .map_err(|error| Failure::cannot_write(path, error)),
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

/// Unquoted, for `"$(…)"`.
pub fn print_path(path: &Path) -> Result {
    print(|out| out.write_all(&[path.as_os_str().as_bytes(), b"\n"].concat()))
}

pub fn print_json(value: &impl serde::Serialize) -> Result {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// The files under a folder, in a fixed order, leaving out the folder `skip`.
pub fn walk(folder: &Path, skip: Option<&Path>) -> impl Iterator<Item = Result<PathBuf>> {
    let skip = skip.and_then(|skip| fs::canonicalize(skip).ok());
    let is_skipped = move |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && skip.is_some()
            && fs::canonicalize(entry.path()).ok() == skip
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.filter_entry(move |entry| !is_skipped(entry)).filter_map(move |entry| match entry {
        Ok(entry) => entry.path().is_file().then(|| Ok(entry.into_path())),
        Err(error) => Some(Err(Failure::cannot_read(error.path().unwrap_or(folder), &error))),
    })
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| *it == own))
}

pub fn has_ir_extension(path: &Path) -> bool {
    has_extension(path, &["ll", "bc"])
}

/// Atomic, since the jobs of `make -j` may all write it at once.
pub fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result {
    let path = folder.join(name);
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| write_atomically(&path, bytes));
    written.map_err(|error| Failure::cannot_write(&path, error))
}

/// For a file that is named after its contents. Clang knows a file by its inode, so one that a
/// running compile has opened must not be replaced: another file could get its number.
pub fn write_once(folder: &Path, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let path = folder.join(name);
    let write = || {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        draft.write_all(bytes)?;
        Ok(draft.persist_noclobber(&path).map(drop)?)
    };
    match if path.exists() { Ok(()) } else { write() } {
        Err(error) if !path.exists() => Err(Failure::cannot_write(&path, error)),
        _ => Ok(path),
    }
}

/// A flag and its value as one word.
pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// The full path of a source file that debug or coverage information names.
pub fn in_folder(folder: &Name, file: &Name) -> Name {
    tidy(&path_of(folder).join(path_of(file))).as_os_str().as_bytes().into()
}

pub fn holds_any(path: &Path, bytes: &[u8]) -> bool {
    path.as_os_str().as_bytes().iter().any(|byte| bytes.contains(byte))
}

/// The first few of a list, and how many more there are.
pub fn some_of(all: &[String], separator: &str) -> String {
    const NAMED: usize = 5;
    match all.split_at_checked(NAMED) {
        Some((named, rest @ [_, ..])) => {
            format!("{}{separator}and {} more", named.join(separator), rest.len())
        }
        _ => all.join(separator),
    }
}
