//! Whose checks are wanted: the files that `sanitize-in=` names, or all but system headers.
//!
//! IR does not say which headers are the system's, so this goes by their folders.

use std::collections::HashMap;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devshadow_common::options::Globs;

use crate::invocation::Context;

pub struct Files<'a> {
    globs: &'a Globs,
    /// The deepest first, each with whether it is the system's.
    folders: Vec<(PathBuf, bool)>,
    known: HashMap<Vec<u8>, bool>,
}

impl<'a> Files<'a> {
    pub fn of(cx: &Context<'a>) -> Self {
        let ([user, system], source) = (cx.job.header_folders(), cx.module.source_name());
        let source = real_folder_of(source.as_bytes());
        let real =
            |folders: Vec<&Path>| Vec::from_iter(folders.into_iter().flat_map(Path::canonicalize));
        // A project may name itself with `-isystem`, and still include its headers by their paths.
        let system = real(system).into_iter().filter(|it| !source.starts_with(it));
        let mut folders = Vec::from_iter(system.map(|it| (it, true)));
        folders.extend(real(user).into_iter().map(|it| (it, false)));
        folders.sort_by_key(|(folder, _)| usize::MAX - folder.components().count());
        Self { globs: &cx.options.sanitize_in, folders, known: HashMap::new() }
    }

    pub fn is_wanted(&mut self, file: &[u8]) -> bool {
        *self.known.entry(file.to_vec()).or_insert_with(|| {
            if !self.globs.is_empty() {
                let folder = env::current_dir().unwrap_or_default();
                return self.globs.match_file(&folder, OsStr::from_bytes(file).as_ref());
            }
            let own = real_folder_of(file);
            !self.folders.iter().find(|(folder, _)| own.starts_with(folder)).is_some_and(|it| it.1)
        })
    }
}

fn real_folder_of(file: &[u8]) -> PathBuf {
    let path = Path::new(".").join(OsStr::from_bytes(file));
    path.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default()
}
