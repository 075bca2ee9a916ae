//! Telling the project's own files from those of its dependencies, by where they lie.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devshadow_formats::outline::digest;
use devshadow_formats::saved_run::{File, Package, Sign};

use crate::files::path_of;

/// Each folder in one of these is someone else's package.
const PLACES: [&str; 19] = [
    "_deps",
    "deps",
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "3rd_party",
    "extern",
    "external",
    "externals",
    "vendor",
    "subprojects",
    "site-packages",
    "dist-packages",
    "node_modules",
    "vcpkg_installed",
    ".cargo",
    ".conan",
    ".conan2",
];
/// Projects copy these into any folder, often without a licence.
const TEST_AND_BINDING_LIBRARIES: [&str; 12] = [
    "googletest",
    "googlemock",
    "gtest",
    "gmock",
    "catch2",
    "doctest",
    "pybind11",
    "nanobind",
    "catch.hpp",
    "catch_amalgamated.hpp",
    "catch_amalgamated.cpp",
    "doctest.h",
];
const SYSTEM_PLACES: [&str; 2] = ["/usr/include", "/usr/local/include"];
const OF_AN_ENVIRONMENT: [&str; 2] = ["conda-meta", "pyvenv.cfg"];
const OF_A_REPOSITORY: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
const LICENCES: [&str; 7] =
    ["LICENSE", "LICENSE.txt", "LICENSE.TXT", "LICENSE.md", "LICENSE.MIT", "LICENCE", "COPYING"];

/// The package that each folder is in.
#[derive(Default)]
pub struct Packages(HashMap<PathBuf, Option<Package>>);

impl Packages {
    pub fn of_file(&mut self, file: &Path) -> Option<Package> {
        let around = self.of_folder(file.parent()?);
        let own = Package { root: file.as_os_str().as_bytes().into(), sign: Sign::Place };
        is_copied_library(file, around.as_ref()).then_some(own).or(around)
    }

    /// Whether it lies outside `root`, or where others' code is kept inside it.
    pub fn is_others(&mut self, path: &Path, root: &Path) -> bool {
        let is_kept = |it: Package| {
            it.sign == Sign::Place
                && path_of(&it.root) != root
                && path_of(&it.root).starts_with(root)
        };
        !path.starts_with(root) || self.of_file(path).is_some_and(is_kept)
    }

    fn of_folder(&mut self, folder: &Path) -> Option<Package> {
        if let Some(known) = self.0.get(folder) {
            return known.clone();
        }
        let outer = self.of_folder(folder.parent()?);
        let has = |names: &[&str]| names.iter().any(|name| folder.join(name).exists());
        let sign = if folder.ancestors().take(2).any(is_place)
            || is_copied_library(folder, outer.as_ref())
        {
            Some(Sign::Place)
        } else if has(&OF_A_REPOSITORY) {
            Some(Sign::Repository)
        } else if has(&OF_AN_ENVIRONMENT) {
            Some(Sign::Place)
        } else {
            has_own_licence(folder, outer.as_ref()).then_some(Sign::Licence)
        };
        let own = sign.map(|sign| Package { root: folder.as_os_str().as_bytes().into(), sign });
        self.0.entry(folder.into()).or_insert(own.or(outer)).clone()
    }
}

pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| OF_A_REPOSITORY.iter().any(|sign| it.join(sign).exists()))
}

fn is_place(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    PLACES.iter().any(|it| name.eq_ignore_ascii_case(it))
        || SYSTEM_PLACES.iter().any(|it| folder == Path::new(it))
}

fn is_copied_library(path: &Path, outer: Option<&Package>) -> bool {
    let name = path.file_name().unwrap_or_default();
    outer.is_none_or(|it| it.sign != Sign::Place)
        && TEST_AND_BINDING_LIBRARIES.iter().any(|it| name.eq_ignore_ascii_case(it))
}

/// A project may copy its licence into a folder that it publishes apart.
fn has_own_licence(folder: &Path, outer: Option<&Package>) -> bool {
    let licence = |folder: &Path| {
        LICENCES.iter().find_map(|it| Some(digest(&fs::read(folder.join(it)).ok()?)))
    };
    outer.is_none_or(|it| it.sign != Sign::Place)
        && licence(folder)
            .is_some_and(|own| outer.and_then(|it| licence(path_of(&it.root))) != Some(own))
}

/// The packages whose files were compiled, less those that only came along.
pub struct Project {
    packages: Vec<Package>,
    has_loose_units: bool,
}

impl Project {
    pub fn of<'a>(files: impl Iterator<Item = &'a File>) -> Self {
        let compiled: HashSet<_> =
            files.filter(|it| it.is_unit).map(|it| it.package.as_ref()).collect();
        let is_others = |it: &Option<&Package>| it.is_some_and(|it| it.sign == Sign::Place);
        // A project may itself have been put among other people's code.
        let takes_places = compiled.iter().all(is_others);
        let candidates =
            Vec::from_iter(compiled.iter().filter(|it| takes_places || !is_others(it)).flatten());
        let outermost =
            candidates.iter().filter(|it| !candidates.iter().any(|other| is_inside(it, other)));
        Self {
            packages: outermost.map(|&&it| it.clone()).collect(),
            has_loose_units: compiled.contains(&None) || compiled.is_empty(),
        }
    }

    /// The folder that CI services expect paths to start from: the repository's, if there is one.
    pub fn root(&self, files: &[&Path], here: &Path) -> PathBuf {
        let holds_all = |folder: &&Path| files.iter().all(|file| file.starts_with(folder));
        let common = files.first().and_then(|file| file.ancestors().skip(1).find(holds_all));
        // A generated file may lie outside it.
        let own = self.packages.iter().filter(|it| it.sign == Sign::Repository);
        // From a build folder it is the folder above, but it is never one such as `/home`.
        let is_near = |it: &&Path| *it == here || it.components().count() > 2;
        common
            .and_then(repository_of)
            .or_else(|| own.map(|it| path_of(&it.root)).min())
            .or_else(|| here.ancestors().find(holds_all).filter(is_near))
            .or(common)
            .unwrap_or(here)
            .into()
    }

    pub fn has(&self, file: &File) -> bool {
        file.is_named
            || match &file.package {
                // A compile that counts a file gives it a digest.
                _ if file.is_left_out && file.digest.is_none() && !file.is_unit => false,
                Some(package) => self.packages.iter().any(|own| {
                    let is_part = own.sign != Sign::Repository && package.sign != Sign::Place;
                    own == package || is_part && is_inside(own, package)
                }),
                // Only a repository is sure to hold all of a project.
                None => {
                    self.has_loose_units
                        || self.packages.iter().all(|it| it.sign != Sign::Repository)
                }
            }
    }
}

fn is_inside(inner: &Package, outer: &Package) -> bool {
    inner != outer && path_of(&inner.root).starts_with(path_of(&outer.root))
}
