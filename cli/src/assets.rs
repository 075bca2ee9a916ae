//! The files that a compiler must be pointed at, which the command carries inside itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use devshadow_common::diagnostic::Diagnostic;

use crate::files::{self, write};
use crate::report::{Failure, Result};

pub const PLUGIN: &str = "lib/libdevshadow.so";
pub const RUNTIME: &str = "lib/libdevshadow_runtime.a";
pub const PRELOADED: &str = "lib/libdevshadow_run.so";
const DIGEST: &str = "share/devshadow/digest";
const LAST_USED: &str = "last-used";
const UNUSED_DAYS: u32 = 30;
pub const CMAKE_CONFIG: &str = "lib/cmake/devshadow/devshadowConfig.cmake";

/// Under the prefix of a wheel's installation, each folder `llvm-MAJOR` in this one holds a plugin.
const MORE_PLUGINS: &str = "libexec/devshadow";

/// The LLVM of the plugin that the command carries.
pub const LLVM_MAJOR: u32 = match u32::from_str_radix(env!("DEVSHADOW_LLVM_MAJOR"), 10) {
    Ok(major) => major,
    Err(_) => panic!("the build script sets a number"),
};

pub struct Plugin {
    pub path: PathBuf,
    pub llvm: u32,
}

/// Its bytes, and their hash.
pub static BUILT_PLUGIN: (&[u8], u64) = devshadow_embed::plugin!();

static FILES: [(&str, &[u8]); 7] = [
    (PLUGIN, BUILT_PLUGIN.0),
    (RUNTIME, include_bytes!(concat!(env!("OUT_DIR"), "/libdevshadow_runtime.a"))),
    (PRELOADED, include_bytes!(concat!(env!("OUT_DIR"), "/libdevshadow_run.so"))),
    ("include/devshadow.h", include_bytes!("../include/devshadow.h")),
    ("include/devshadow_managed.h", include_bytes!("../include/devshadow_managed.h")),
    ("include/devshadow_nvcc.h", include_bytes!("../include/devshadow_nvcc.h")),
    ("include/devshadow_torch.h", include_bytes!("../include/devshadow_torch.h")),
];

/// For PYTHONPATH: `devshadow_hooks`, and what starts it.
pub const PYTHON: &str = "lib/devshadow/python";
static PYTHON_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/python.rs"));

fn all_files() -> impl Iterator<Item = (String, &'static [u8])> {
    let in_python = PYTHON_FILES.iter().map(|&(name, bytes)| (format!("{PYTHON}/{name}"), bytes));
    FILES.into_iter().map(|(name, bytes)| (name.into(), bytes)).chain(in_python)
}

/// The folder with `lib` and `include`: the command's own installation, or else
/// a folder of the user's cache that is named after what it holds.
pub fn prefix() -> Result<PathBuf> {
    // Another command may have been put over that of an installation.
    let is_ours =
        |prefix: &PathBuf| fs::read(prefix.join(DIGEST)).is_ok_and(|it| it == digest().as_bytes());
    if let Some(prefix) = around_command().filter(is_ours) {
        return usable(prefix, "install devshadow in another folder");
    }
    let prefix = cache()?;
    for (name, bytes) in all_files() {
        if !fs::metadata(prefix.join(&name)).is_ok_and(|file| file.len() == bytes.len() as u64) {
            write(&prefix, &name, bytes)?;
        }
    }
    prune_beside(&prefix);
    Ok(prefix)
}

fn around_command() -> Option<PathBuf> {
    Some(env::current_exe().ok()?.parent()?.parent()?.into())
}

pub fn own_plugin() -> Result<Plugin> {
    Ok(Plugin { path: prefix()?.join(PLUGIN), llvm: LLVM_MAJOR })
}

pub fn plugin(llvm: u32) -> Result<Option<Plugin>> {
    if llvm == LLVM_MAJOR {
        return own_plugin().map(Some);
    }
    let path =
        around_command().map(|it| it.join(format!("{MORE_PLUGINS}/llvm-{llvm}/libdevshadow.so")));
    Ok(path.filter(|it| it.exists()).map(|path| Plugin { path, llvm }))
}

/// The versions of LLVM that there is a plugin for, the oldest first.
pub fn plugin_majors() -> Vec<u32> {
    let folders = around_command().and_then(|it| fs::read_dir(it.join(MORE_PLUGINS)).ok());
    let major = |it: fs::DirEntry| it.file_name().to_str()?.strip_prefix("llvm-")?.parse().ok();
    let all = folders.into_iter().flatten().flatten().filter_map(major).chain([LLVM_MAJOR]);
    BTreeSet::from_iter(all).into_iter().collect()
}

/// This release's folder in the user's cache.
pub fn cache() -> Result<PathBuf> {
    Ok(cache_of_all_releases()?.join(digest()))
}

pub fn cache_of_all_releases() -> Result<PathBuf> {
    let set = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let cache = set.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.ok_or_else(|| {
        Diagnostic::error(
            "there is no cache folder to unpack the plugin into",
            "set XDG_CACHE_HOME or HOME",
        )
    })?;
    usable(cache.join("devshadow"), "set XDG_CACHE_HOME to another folder")
}

/// Once a day, notes that `own` is in use, and removes other releases' folders that are not.
fn prune_beside(own: &Path) {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let age = |time: io::Result<SystemTime>| {
        time.ok().and_then(|it| it.elapsed().ok()).unwrap_or_default()
    };
    if fs::metadata(own.join(LAST_USED)).is_ok_and(|it| age(it.modified()) < DAY)
        || fs::write(own.join(LAST_USED), "").is_err()
    {
        return;
    }
    // A build folder that has kept the flags uses the files without running this command.
    let is_in_use = |folder: &Path| {
        let names = FILES.iter().map(|(name, _)| *name).chain([LAST_USED]);
        let mut found = names.flat_map(|name| fs::metadata(folder.join(name)));
        found.any(|it| age(it.modified()).min(age(it.accessed())) < UNUSED_DAYS * DAY)
    };
    let others =
        own.parent().and_then(|cache| fs::read_dir(cache).ok()).into_iter().flatten().flatten();
    for folder in others.map(|it| it.path()).filter(|it| it.join(PLUGIN).exists() && !is_in_use(it))
    {
        _ = fs::remove_dir_all(folder);
    }
}

pub fn digest() -> String {
    let digest = md5::compute(format!("{}{}", env!("DEVSHADOW_ASSETS_DIGEST"), BUILT_PLUGIN.1));
    format!("{digest:x}")[..16].into()
}

/// Its path goes into search paths, dependency files and CMake's lists, none of which can quote these.
pub fn usable(prefix: PathBuf, help: &str) -> Result<PathBuf> {
    let why = "devshadow cannot keep its files under a path with `:`, `;` or a line break";
    match files::holds_any(&prefix, b":;\n") {
        true => Err(Failure::in_file(&prefix, why, help)),
        false => Ok(prefix),
    }
}

pub fn write_all(prefix: &Path) -> Result {
    all_files().try_for_each(|(name, bytes)| write(prefix, &name, bytes))?;
    write(prefix, DIGEST, digest().as_bytes())
}
