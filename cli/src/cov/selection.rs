//! Which source files a report is about, and where they are on this machine.

use std::env;
use std::path::{Path, PathBuf};

use devshadow_common::options::Globs;

use super::lcov::File;
use crate::arguments::Cov;
use crate::files;
use crate::report::Result;

pub struct Files {
    pub here: PathBuf,
    include: Globs,
    exclude: Globs,
    pub moved: Vec<(PathBuf, PathBuf)>,
}

impl Files {
    pub fn chosen(arguments: &Cov) -> Result<Self> {
        let globs = |texts: &[String]| {
            let mut globs = Globs::default();
            texts.iter().try_for_each(|text| globs.push(text)).map(|()| globs)
        };
        let here = env::current_dir().unwrap_or_default();
        let moved =
            arguments.path_equivalence.iter().map(|(old, new)| (old.clone(), here.join(new)));
        Ok(Self {
            include: globs(&arguments.include)?,
            exclude: globs(&arguments.exclude)?,
            moved: moved.collect(),
            here,
        })
    }

    /// Where a file of the build is on this machine, unless it is left out.
    pub fn place(&self, built_as: &Path) -> Option<PathBuf> {
        let moved = self
            .moved
            .iter()
            .find_map(|(old, new)| Some(new.join(built_as.strip_prefix(old).ok()?)));
        let path = moved.map_or(built_as.into(), |path| files::tidy(&path));
        let is_included = self.include.is_empty() || self.include.match_file(&self.here, &path);
        (is_included && !self.exclude.match_file(&self.here, &path)).then_some(path)
    }

    pub fn among(&self, mut files: Vec<File>) -> Vec<File> {
        files.retain_mut(|file| self.place(&file.path).map(|path| file.path = path).is_some());
        files
    }

    pub fn label(&self, path: &Path) -> String {
        files::label(path.strip_prefix(&self.here).unwrap_or(path))
    }
}
