//! What the shims have built, and how. The cache has an entry for each output, until that is gone.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::assets;
use crate::files::{self, full_path};
use crate::report::Result;

/// `devshadow build` gives its folder and a name for itself, as JSON.
pub const RUN_VARIABLE: &str = "DEVSHADOW_BUILD";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub folder: PathBuf,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub output: PathBuf,
    /// The folder of the shims that have made it.
    pub shims: PathBuf,
    pub run: Run,
    /// Empty for a link of objects.
    pub sources: Vec<Source>,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub route: Route,
    pub architectures: usize,
}

/// The text says why clang has not built the file.
#[derive(Serialize, Deserialize)]
pub enum Route {
    Clang,
    NvccWithFlags(String),
    PlainNvcc(String),
}

fn folder() -> Result<PathBuf> {
    Ok(assets::cache_of_all_releases()?.join("outputs"))
}

fn name_of(output: &Path) -> String {
    format!("{:x}", md5::compute(full_path(output).as_os_str().as_bytes()))
}

fn read(path: &Path) -> Option<Entry> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn entry_of(output: &Path) -> Option<Entry> {
    read(&folder().ok()?.join(name_of(output)))
}

pub fn entries() -> impl Iterator<Item = Entry> {
    let files = folder().ok().and_then(|it| fs::read_dir(it).ok()).into_iter().flatten().flatten();
    files.filter_map(|it| read(&it.path()))
}

impl Entry {
    pub fn add(output: &Path, shims: &Path, sources: Vec<Source>) -> Result {
        let current = env::var(RUN_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok());
        let run = current
            .or_else(|| Some(Run { name: String::new(), ..entry_of(output)?.run }))
            .unwrap_or_default();
        let entry = Self { output: full_path(output), shims: shims.into(), run, sources };
        // JSON cannot hold a path that is not UTF-8, and the build must go on.
        serde_json::to_vec(&entry)
            .map_or(Ok(()), |json| files::write(&folder()?, &name_of(output), &json))
    }

    pub fn forget(&self) {
        _ = folder().map(|it| fs::remove_file(it.join(name_of(&self.output))));
    }
}
