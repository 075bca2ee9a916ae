//! The source files of a run: where they are, whose they are, and which of them a report is about.

mod locate;
mod markers;
mod project;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_common::options::Globs;
use devshadow_formats::Name;
use devshadow_formats::outline::digest;
use devshadow_formats::saved_run::{File, Package};

use self::locate::Locator;
pub use self::markers::Exclusions;
use self::project::Project;
pub use self::project::{Packages, repository_of};
use super::sum::{Sum, absorb_file};
use crate::arguments::Cov;
use crate::files::{self, name_of, path_of};
use crate::report::{self, Result};

/// What the command line asks for.
pub struct Selection {
    pub here: PathBuf,
    include: Globs,
    exclude: Globs,
    moves: Vec<(PathBuf, PathBuf)>,
}

/// One file, whatever names the build had for it.
pub struct Source {
    pub path: PathBuf,
    names: Vec<Name>,
    file: File,
    pub is_own: bool,
    pub is_reported: bool,
}

pub struct Sources {
    pub all: Vec<Source>,
    /// For each of the run's files, its place among `all`.
    pub numbers: Vec<usize>,
    pub root: PathBuf,
}

impl Selection {
    pub fn new(arguments: &Cov) -> Result<Self> {
        let globs = |texts: &[String]| {
            let mut globs = Globs::default();
            texts.iter().try_for_each(|text| globs.push(text)).map(|()| globs)
        };
        Ok(Self {
            here: env::current_dir().unwrap_or_default(),
            include: globs(&arguments.include)?,
            exclude: globs(&arguments.exclude)?,
            moves: arguments.path_equivalence.clone(),
        })
    }

    /// Adds what this machine knows of each file, for a machine that does not have them.
    pub fn complete(&self, sum: &mut Sum) {
        let sources = self.find(sum);
        for (file, &number) in sum.run.files.iter_mut().zip(&sources.numbers) {
            let source = &sources.all[number];
            file.package.clone_from(&source.file.package);
            file.real_path = source.path.exists().then(|| name_of(&source.path));
            let text = source.is_own.then(|| source.text()).flatten();
            let is_as_compiled = |text: &Vec<u8>| file.digest.is_none_or(|it| it == digest(text));
            file.text = text.filter(is_as_compiled).map(|text| text[..].into());
        }
    }

    fn find(&self, sum: &Sum) -> Sources {
        let locator = Locator { here: &self.here, moves: &self.moves };
        let (mut all, mut by_path, mut packages) =
            (Vec::<Source>::new(), HashMap::new(), Packages::default());
        let mut add = |(file, hint): (&File, &Option<PathBuf>)| {
            let path = locator.locate(file, hint.as_deref());
            let number = *by_path.entry(path.clone()).or_insert(all.len());
            if number == all.len() {
                let moved = |it: Package| Package {
                    root: locator.moved(path_of(&it.root)).map_or(it.root, |it| name_of(&it)),
                    ..it
                };
                let package = match file.real_path.is_some() && !path.exists() {
                    true => file.package.clone().map(moved),
                    false => packages.of_file(&path),
                };
                let file = File { package, ..File::default() };
                all.push(Source {
                    path,
                    names: Vec::new(),
                    file,
                    is_own: false,
                    is_reported: false,
                });
            }
            all[number].names.push(file.name.clone());
            absorb_file(&mut all[number].file, File { package: None, ..file.clone() });
            number
        };
        let numbers = sum.run.files.iter().zip(&sum.hints).map(&mut add).collect();
        let project = Project::of(all.iter().map(|it| &it.file));
        all.iter_mut().for_each(|source| source.is_own = project.has(&source.file));
        let own = Vec::from_iter(all.iter().filter(|it| it.is_own).map(|it| &*it.path));
        Sources { root: project.root(&own, &self.here), all, numbers }
    }

    pub fn choose(&self, sum: &Sum) -> Result<Sources> {
        let mut sources = self.find(sum);
        let matches = |globs: &Globs, source: &Source| {
            let mut paths = [&*source.path].into_iter().chain(source.names.iter().map(path_of));
            paths
                .any(|path| [&self.here, &sources.root].iter().any(|it| globs.match_file(it, path)))
        };
        if let Some((glob, _)) = sum.run.cover.iter().find(|(_, has_match)| !**has_match) {
            let help = "a glob matches a file's full path, its path from where it is compiled, or its name";
            return Err(Diagnostic::error(
                format!("`--cover {glob}` matches no file of the build"),
                help,
            )
            .into());
        }
        if let Some(glob) =
            self.include.each().find(|glob| !sources.all.iter().any(|it| matches(glob, it)))
        {
            let help = "a glob matches a file's full path, its path from here or from the repository, or its name";
            return Err(
                Diagnostic::error(format!("`--include {glob}` matches no file"), help).into()
            );
        }
        for source in &mut sources.all {
            let is_included = if self.include.is_empty() {
                source.is_own
            } else {
                matches(&self.include, source)
            };
            source.is_reported = is_included && !matches(&self.exclude, source);
        }
        Ok(sources)
    }

    /// Whether the report leaves out the file's host code, where a line that shows as missed may have run.
    pub fn skips_host_code(&self, source: &Source) -> bool {
        source.file.has_uncounted_users && !source.file.is_named && self.takes_own_files()
    }

    pub fn takes_own_files(&self) -> bool {
        self.include.is_empty()
    }
}

impl Source {
    pub fn text(&self) -> Option<Vec<u8>> {
        let saved = self.file.text.as_ref().map(|text| text.as_bytes().to_vec());
        saved.or_else(|| fs::read(Some(&self.path).filter(|it| it.is_file())?).ok())
    }

    pub fn is_by_nvcc(&self) -> bool {
        self.file.is_by_nvcc
    }

    /// The library that it is from, as a person would name it.
    pub fn library(&self) -> String {
        let root = self.file.package.as_ref().map(|it| path_of(&it.root));
        let folder = root.or(self.path.parent()).unwrap_or(&self.path);
        // Every library has a folder of that name.
        files::label(folder.file_name().filter(|it| *it != "include").map_or(folder, Path::new))
    }

    /// What keeps its exclusion markers and its page from being right.
    pub fn trouble(&self, text: Option<&[u8]>) -> Option<Trouble> {
        match (self.file.digest?, text) {
            (_, None) => Some(Trouble::Missing),
            (compiled, Some(text)) => (compiled != digest(text)).then_some(Trouble::Changed),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Missing,
    Changed,
    Unclosed(u32),
}

/// One warning for each kind of trouble, however many files have it.
pub fn warn<'a>(troubles: impl Iterator<Item = (Trouble, &'a Path)>) {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    troubles
        .for_each(|(trouble, path)| by_kind.entry(trouble).or_default().push(files::label(path)));
    for (trouble, files) in by_kind {
        let files = files::some_of(&files, ", ");
        let (message, help) = match trouble {
            Trouble::Missing => (
                format!("no exclusion markers are read from sources that cannot be found: {files}"),
                "say where they are with `--path-equivalence OLD,NEW`",
            ),
            Trouble::Changed => (
                format!("sources have changed since they were compiled: {files}"),
                "build and test again; until then counts may stand on the wrong lines",
            ),
            Trouble::Unclosed(line) => (
                format!(
                    "the exclusion that starts on line {line} has no end, and is ignored: {files}"
                ),
                "add its `_EXCL_STOP` or `_EXCL_BR_STOP` marker",
            ),
        };
        report::say(None, &Diagnostic::warning(message, help));
    }
}
