//! The one side channel: HIP with `-fgpu-rdc` under the old driver gives its host job no image.
//!
//! Each device job leaves its manifest in a folder that only this user can
//! enter, under a name that only this run of the driver knows. The host job takes them.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::time::Duration;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::manifest::Language;
use devshadow_formats::manifest::Manifest;

use crate::ir::names;
use crate::job::Context;

/// A failed compile leaves its files behind; a later one removes them after this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

fn applies(cx: &Context) -> bool {
    cx.job.is_cc1() && cx.job.is_relocatable() == Some(true)
}

pub fn leave(cx: &Context, manifest: &Manifest) -> Result<()> {
    if manifest.language != Language::Hip || !applies(cx) || cx.job.is_device_only() {
        return Ok(());
    }
    let file = prefix(cx) + &cx.job.arch().unwrap_or_default();
    let written = folder().and_then(|folder| fs::write(folder.join(file), manifest.to_json()));
    written.map_err(unusable)
}

/// Whether device jobs that ran the plugin would have left something for this host job.
pub fn is_expected(cx: &Context) -> bool {
    cx.job.host_language() == Some(Language::Hip) && applies(cx)
}

/// The manifest of each architecture.
pub fn take(cx: &Context) -> Result<Vec<(String, Manifest)>> {
    if !is_expected(cx) {
        return Ok(Vec::new());
    }
    let prefix = prefix(cx);
    let mut manifests = Vec::new();
    for file in folder().and_then(fs::read_dir).map_err(unusable)?.flatten() {
        if let Some(arch) = file.file_name().to_string_lossy().strip_prefix(&prefix) {
            let manifest = Manifest::from_json(&fs::read(file.path()).map_err(unusable)?);
            let manifest =
                manifest.map_err(|error| Diagnostic::unreadable(file.path().display(), &error))?;
            manifests.push((arch.to_owned(), manifest));
        } else if !is_abandoned(&file) {
            continue;
        }
        // Another compile may be sweeping too.
        _ = fs::remove_file(file.path());
    }
    manifests.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(manifests)
}

fn is_abandoned(file: &fs::DirEntry) -> bool {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}

fn folder() -> io::Result<PathBuf> {
    let user = fs::metadata("/proc/self")?.uid();
    let folder = std::env::temp_dir().join(format!("devshadow-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not private", folder.display())));
    }
    Ok(folder)
}

/// Process ids are reused, so the driver's start time is part of the key.
fn prefix(cx: &Context) -> String {
    let driver = parent_id();
    let started = devshadow_formats::process::start_time(driver);
    let unit = match cx.job.cuid() {
        Some(cuid) => names::hash(cuid),
        None => names::hash(cx.module.source_name()),
    };
    format!("{driver}-{started}-{unit:x}-")
}

fn unusable(error: io::Error) -> Diagnostic {
    Diagnostic::error(
        format!("cannot pass the manifest from the device job to the host job: {error}"),
        "point TMPDIR at a folder that you can write to",
    )
}
