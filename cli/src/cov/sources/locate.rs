//! Finding a file of the build on this machine.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use devshadow_common::paths::tidy;
use devshadow_formats::outline::digest;
use devshadow_formats::saved_run::{File, Sign};

use crate::files::path_of;

pub struct Locator<'a> {
    pub here: &'a Path,
    /// From `--path-equivalence`.
    pub moves: &'a [(PathBuf, PathBuf)],
}

impl Locator<'_> {
    /// Its real path if it is here, and else its best name. `near` is a folder that it may lie near.
    pub fn locate(&self, file: &File, near: Option<&Path>) -> PathBuf {
        let known = Vec::from_iter([&file.name].into_iter().chain(&file.real_path).map(path_of));
        if let Some(moved) = known.iter().find_map(|path| self.moved(path)) {
            return moved.canonicalize().unwrap_or(moved);
        }
        let absolute = known.iter().rev().filter(|path| path.is_absolute());
        (absolute.filter_map(|path| path.canonicalize().ok()).next())
            .or_else(|| self.search(file, near))
            .or_else(|| known[0].canonicalize().ok())
            .unwrap_or_else(|| tidy(&self.here.join(known[known.len() - 1])))
    }

    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        self.moves.iter().find_map(|(old, new)| {
            // A prefix map to `.` leaves names that start with no folder at all.
            let old = tidy(old);
            let rest =
                path.strip_prefix(&old).ok().filter(|_| old.is_absolute() == path.is_absolute());
            Some(tidy(&self.here.join(new).join(rest?)))
        })
    }

    /// A prefix map or a new checkout changes how a path starts. So each end of the path is tried
    /// below each folder around the binary and around here, until the text is the one that was compiled.
    fn search(&self, file: &File, near: Option<&Path>) -> Option<PathBuf> {
        let is_others = file.package.as_ref().is_some_and(|it| it.sign == Sign::Place);
        let wanted = file.digest.filter(|_| !is_others)?;
        let parts =
            Vec::from_iter(path_of(&file.name).components().filter(|it| *it != Component::RootDir));
        let mut seen = BTreeSet::new();
        let folders = near.into_iter().chain([self.here]).flat_map(Path::ancestors);
        let folders = Vec::from_iter(folders.filter(|it| seen.insert(*it)));
        let ends = (0..parts.len()).map(|skipped| PathBuf::from_iter(&parts[skipped..]));
        let mut paths = ends.flat_map(|end| folders.iter().map(move |folder| folder.join(&end)));
        let is_it = |path: &PathBuf| {
            path.is_file() && fs::read(path).is_ok_and(|text| digest(&text) == wanted)
        };
        paths.find(is_it)?.canonicalize().ok()
    }
}
