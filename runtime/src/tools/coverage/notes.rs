//! What a process tells `devshadow cov`, if that started it.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs, process};

use devshadow_formats::environment::{self, Note};

use crate::sys::error::{Error, Result, Status};
use crate::sys::loader;

/// Nothing outside `devshadow cov`.
pub fn folder() -> Option<PathBuf> {
    env::var_os(environment::NOTES_VARIABLE).map(PathBuf::from)
}

/// Processes that have the same to say share a note.
fn path_of(note: Note, text: &OsStr) -> Option<PathBuf> {
    let (folder, mut hasher) = (folder()?, DefaultHasher::new());
    (text, (note == Note::Unfinished).then(process::id)).hash(&mut hasher);
    Some(folder.join(format!("{}.{}", note.kind(), hasher.finish())))
}

pub fn leave(note: Note, text: impl AsRef<OsStr>) {
    _ = path_of(note, text.as_ref()).map(|path| symlink(text.as_ref(), path));
}

pub fn take_back(note: Note, text: impl AsRef<OsStr>) {
    _ = path_of(note, text.as_ref()).map(fs::remove_file);
}

/// Another process may be leaving the same file, and a reader must find one that is whole.
pub fn leave_file(name: &str, bytes: &[u8]) -> Result {
    let Some(folder) = folder() else {
        return Ok(());
    };
    let (draft, path) = (folder.join(format!("{name}.{}", process::id())), folder.join(name));
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, &path));
    written.map_err(|error| {
        Error::new(Status::Internal, format!("cannot write {}: {error}", path.display()))
    })
}

pub fn has_file(name: &str) -> bool {
    folder().is_some_and(|it| it.join(name).exists())
}

pub fn are_wanted() -> bool {
    folder().is_some()
}

/// The report needs each binary that has counted, whatever it was linked with.
pub fn name_loaded_files() {
    if are_wanted() {
        loader::paths(|_| true).into_iter().for_each(|path| leave(Note::Loaded, path));
    }
}
