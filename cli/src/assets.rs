//! The files that a compiler must be pointed at, which the command carries inside itself.

use std::path::{Path, PathBuf};
use std::{env, fs};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_common::output::write_atomically;

use crate::report::{Failure, Result};

pub const PLUGIN: &str = "lib/libdevshadow.so";
pub const RUNTIME: &str = "lib/libdevshadow_runtime.a";
pub const PRELOADED: &str = "lib/libdevshadow_run.so";
pub const MANAGED_HEADER: &str = "include/devshadow_managed.h";
pub const NVCC_HEADER: &str = "include/devshadow_nvcc.h";
pub const CMAKE_CONFIG: &str = "lib/cmake/devshadow/devshadowConfig.cmake";

/// Its bytes, and their hash.
pub static BUILT_PLUGIN: (&[u8], u64) = devshadow_embed::plugin!();

static FILES: [(&str, &[u8]); 6] = [
    (PLUGIN, BUILT_PLUGIN.0),
    (RUNTIME, include_bytes!(concat!(env!("OUT_DIR"), "/libdevshadow_runtime.a"))),
    (PRELOADED, include_bytes!(concat!(env!("OUT_DIR"), "/libdevshadow_run.so"))),
    ("include/devshadow.h", include_bytes!("../../include/devshadow.h")),
    (MANAGED_HEADER, include_bytes!("../../include/devshadow_managed.h")),
    (NVCC_HEADER, include_bytes!("../../include/devshadow_nvcc.h")),
];

/// The folder with `lib` and `include`: the command's own installation, or else
/// a folder of the user's cache that is named after what it holds.
pub fn prefix() -> Result<PathBuf> {
    let installed =
        env::current_exe().ok().and_then(|command| Some(command.parent()?.parent()?.to_owned()));
    if let Some(prefix) = installed.filter(|prefix| prefix.join(CMAKE_CONFIG).exists()) {
        return Ok(prefix);
    }
    let set = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let cache = set.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.ok_or_else(|| {
        Diagnostic::error(
            "there is no cache folder to unpack the plugin into",
            "set XDG_CACHE_HOME or HOME",
        )
    })?;
    let digest = md5::compute(format!("{}{}", env!("DEVSHADOW_ASSETS_DIGEST"), BUILT_PLUGIN.1));
    let prefix = cache.join("devshadow").join(&format!("{digest:x}")[..16]);
    for (name, bytes) in FILES {
        if !fs::metadata(prefix.join(name)).is_ok_and(|file| file.len() == bytes.len() as u64) {
            write(&prefix, name, bytes)?;
        }
    }
    Ok(prefix)
}

pub fn write_all(prefix: &Path) -> Result {
    FILES.into_iter().try_for_each(|(name, bytes)| write(prefix, name, bytes))
}

/// Atomic, since the jobs of `make -j` all unpack at once.
pub fn write(prefix: &Path, name: &str, bytes: &[u8]) -> Result {
    let path = prefix.join(name);
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| write_atomically(&path, bytes));
    written.map_err(|error| Failure::cannot_write(&path, error))
}
