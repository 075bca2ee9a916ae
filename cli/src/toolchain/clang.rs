//! A clang that devshadow has a plugin for.

use std::path::{Path, PathBuf};
use std::{env, fs};

use devshadow_common::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

use super::cuda::Toolkit;
use super::packages::{CLANG, CLANG_MAJOR};
use super::programs::{answer, on_path};
use crate::assets;
use crate::report::{Failure, Result};

const VARIABLE: &str = "DEVSHADOW_CLANG";

#[derive(Clone, Serialize, Deserialize)]
pub struct Clang {
    pub path: PathBuf,
    pub major: u32,
    resources: PathBuf,
}

impl Clang {
    /// Nothing if that program is no clang.
    pub fn at(path: &Path) -> Option<Self> {
        let resources = answer(path, "-print-resource-dir")?;
        let major = resources.file_name()?.to_str()?.split('.').next()?.parse().ok()?;
        Some(Self { path: path.into(), major, resources })
    }

    /// The one that the user has named.
    pub fn chosen() -> Option<PathBuf> {
        env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(Into::into)
    }

    /// Those that this machine has and that there is a plugin for, the best first.
    pub fn all() -> impl Iterator<Item = Self> {
        let majors = assets::plugin_majors();
        let names = Self::chosen().map(|it| vec![it]).unwrap_or_else(|| {
            let beside_llvm =
                Path::new(env!("DEVSHADOW_LLVM_LIBDIR")).with_file_name("bin/clang++");
            let fetched = CLANG.folder().ok().map(|it| it.join("bin/clang++"));
            let numbered = majors.iter().rev().map(|major| format!("clang++-{major}").into());
            fetched
                .into_iter()
                .chain([beside_llvm])
                .chain(numbered)
                .chain(["clang++".into()])
                .collect()
        });
        let found = names.into_iter().flat_map(on_path).filter_map(|path| Self::at(&path));
        found.filter(move |clang| majors.contains(&clang.major))
    }

    /// One that can compile and link with every tool of ours for this toolkit.
    pub fn find_for(toolkit: &Toolkit) -> Result<Self> {
        let [cuda, _, _] = toolkit.version;
        let least = if cuda >= 13 { 22 } else { 19 };
        let has_runtimes = |it: &Self| {
            ["profile", "ubsan_standalone"].iter().all(|name| it.runtime(name).is_some())
        };
        if let Some(clang) = Self::all().find(|it| it.major >= least && has_runtimes(it)) {
            return Ok(clang);
        }
        let majors = Vec::from_iter(assets::plugin_majors().into_iter().filter(|&it| it >= least));
        let list = Vec::from_iter(majors.iter().map(u32::to_string)).join(" or ");
        let missing = format!("clang {list} with its run-time libraries");
        Err(match Self::chosen() {
            _ if majors.is_empty() => Diagnostic::error(
                format!("CUDA {cuda} needs clang {least} or later, and this devshadow has no plugin for that"),
                format!("install devshadow's wheel, or build it with `LLVM_CONFIG=llvm-config-{least}`"),
            )
            .into(),
            Some(path) => Failure::in_file(&path, format!("this is not {missing}"), format!("unset {VARIABLE}, and run `devshadow setup`")),
            None if majors.contains(&CLANG_MAJOR) => Diagnostic::error(format!("cannot find {missing}"), "run `devshadow setup`").into(),
            None => Diagnostic::error(format!("cannot find {missing}"), format!("install it, or name it with {VARIABLE}")).into(),
        })
    }

    /// The archive `libclang_rt.NAME`, in either of the layouts that clang is installed with.
    pub fn runtime(&self, name: &str) -> Option<PathBuf> {
        let folders = fs::read_dir(self.resources.join("lib")).ok()?.flatten().map(|it| it.path());
        let folders = Vec::from_iter(folders.filter(|it| !it.to_string_lossy().contains("i386")));
        let names = ["-x86_64", ""].map(|arch| format!("libclang_rt.{name}{arch}.a"));
        let mut places = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
        places.find(|it| it.exists())
    }
}
