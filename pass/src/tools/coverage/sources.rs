//! Which files are counted, under the two names that each has: the one that clang has opened, and
//! the one in its coverage mapping, which `-ffile-prefix-map` changes.

use std::collections::{HashMap, HashSet};
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_common::headers::Folders;
use devshadow_common::options::Globs;
use devshadow_common::paths::tidy;
use devshadow_formats::Name;
use devshadow_formats::outline::Entry;

use super::records;
use crate::job::Context;

pub struct Sources {
    toolchain: Folders,
    unit: Name,
    /// Each glob of `cover=`, and whether it has matched a file.
    cover: Vec<(Globs, bool)>,
    prefix_maps: Vec<(Vec<u8>, Vec<u8>)>,
    folder: Name,
    in_mapping: HashSet<Name>,
    /// By the name in the mapping.
    is_wanted: HashMap<Name, bool>,
}

pub fn path_of(name: &Name) -> &Path {
    OsStr::from_bytes(name.as_bytes()).as_ref()
}

/// Where the mapping's relative names start.
pub fn folder(cx: &Context) -> devshadow_formats::Result<Name> {
    let names = records::file_table(cx.module).map(|table| table.names()).transpose()?;
    let in_table =
        names.and_then(|names| names.into_iter().next()).filter(|it| *it != Name::default());
    let here = || mapped(&env::current_dir().unwrap_or_default(), &cx.job.coverage_prefix_maps());
    Ok(in_table.or_else(|| cx.job.coverage_folder()).unwrap_or_else(here))
}

/// As clang spells it in a mapping. Of several maps that fit, the last holds.
fn mapped(path: &Path, prefix_maps: &[(Vec<u8>, Vec<u8>)]) -> Name {
    let plain = tidy(path).into_os_string().into_encoded_bytes();
    let apply =
        |(old, new): &(Vec<u8>, Vec<u8>)| Some([new, plain.strip_prefix(&old[..])?].concat());
    prefix_maps.iter().rev().find_map(apply).as_ref().unwrap_or(&plain)[..].into()
}

impl Sources {
    pub fn new(cx: &Context) -> Result<Self> {
        let unreadable = |error| Diagnostic::unreadable("clang's coverage data", &error);
        let names = records::file_table(cx.module).map(|table| table.names()).transpose();
        Ok(Self {
            toolchain: cx.job.header_folders(),
            unit: cx.module.source_name(),
            cover: cx.options.cover.each().map(|glob| (glob, false)).collect(),
            prefix_maps: cx.job.coverage_prefix_maps(),
            folder: folder(cx).map_err(unreadable)?,
            in_mapping: names.map_err(unreadable)?.into_iter().flatten().skip(1).collect(),
            is_wanted: HashMap::new(),
        })
    }

    /// Takes note of a file that clang has opened, and returns whether it is counted.
    pub fn admit(&mut self, file: &Name) -> bool {
        let (_, mapped) = self.as_mapped(file);
        // The preprocessor has made these up.
        let is_wanted = !file.starts_with("<") && self.decide(file, &mapped);
        self.is_wanted.insert(mapped, is_wanted);
        is_wanted
    }

    /// The same question, for a name in the mapping.
    pub fn is_wanted(&mut self, mapped: &Name) -> bool {
        self.is_wanted.get(mapped).copied().unwrap_or_else(|| self.decide(mapped, mapped))
    }

    fn decide(&mut self, file: &Name, mapped: &Name) -> bool {
        let path = path_of(file);
        if self.cover.is_empty() {
            // Whoever compiles a toolkit's own sources wants them counted.
            return !self.toolchain.is_toolchains(path) || *file == self.unit;
        }
        // A shell's `$PWD` may lead through a link.
        let folders = [env::current_dir().ok(), env::var_os("PWD").map(PathBuf::from)];
        let folders = Vec::from_iter(folders.into_iter().flatten());
        let real = path.canonicalize().unwrap_or(path.into());
        let matches = |glob: &Globs| {
            let in_folder = |it: &PathBuf| {
                glob.match_file(it, path)
                    || glob.match_file(it, &tidy(&it.join(path)))
                    || glob.match_file(it, &real)
            };
            glob.match_file(path_of(&self.folder), path_of(mapped)) || folders.iter().any(in_folder)
        };
        let matching = self.cover.iter_mut().filter(|(glob, _)| matches(glob));
        matching.map(|(_, has_match)| *has_match = true).count() > 0
    }

    pub fn has_regions(&self, file: &Name) -> bool {
        self.in_mapping.contains(&self.as_mapped(file).1)
    }

    /// The name that the mapping has for the file, or would have, and the folder that it starts from.
    pub fn as_mapped(&self, file: &Name) -> (Name, Name) {
        let name = mapped(path_of(file), &self.prefix_maps);
        (if path_of(&name).is_absolute() { Name::default() } else { self.folder.clone() }, name)
    }

    /// Their macros stay in the mapping, and a report cannot always tell them by where they lie.
    pub fn of_toolchain(&mut self) -> Option<Entry> {
        let mut names = Vec::from_iter(self.in_mapping.iter().cloned());
        names.retain(|it| self.cover.is_empty() && !self.is_wanted(it));
        names.sort();
        (!names.is_empty()).then(|| Entry::Toolchain { folder: self.folder.clone(), names })
    }

    pub fn globs(&self) -> impl Iterator<Item = (String, bool)> {
        self.cover.iter().map(|(glob, has_match)| (glob.to_string(), *has_match))
    }
}
