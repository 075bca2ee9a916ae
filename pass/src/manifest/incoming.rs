//! Where the host job gets its manifest: a file, the embedded image, or the device job's hand-over.

use std::collections::HashSet;
use std::fs;

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_formats::container;
use devshadow_formats::image::Contents;
use devshadow_formats::manifest::Manifest;

use super::{agree, file, handover};
use crate::glue::{self, Glue};
use crate::invocation::Context;
use crate::ir::images;

/// Nothing if the unit exposes nothing.
pub fn load(cx: &mut Context, is_registered: bool) -> Result<Option<Manifest>> {
    let handed_over = handover::take(cx)?;
    let images = read_images(cx)?;
    if handed_over.is_empty()
        && handover::is_expected(cx)
        && cx.job.saves_temps()
        && !images.is_empty()
    {
        fail!("with `-save-temps -fgpu-rdc --offload-new-driver`, this clang runs no pass plugin on HIP device code"; "remove `-save-temps`, or use `--no-offload-new-driver`");
    }
    let mut given = cx.options.given_manifests.clone();
    for path in &cx.options.manifests {
        given.push((path.display().to_string(), file::read(path)?));
    }

    let as_lists = |manifests: Vec<(String, Manifest)>| {
        manifests.into_iter().map(|(label, one)| (label, vec![one])).collect()
    };
    if !given.is_empty() {
        let manifest = agree::merge(as_lists(given))?;
        manifest.iter().for_each(|manifest| warn_of_stale_images(cx, manifest, &images));
        Ok(manifest)
    } else if !images.is_empty() {
        agree::merge(
            images.into_iter().map(|(arch, contents)| (arch, contents.manifests)).collect(),
        )
    } else if !handed_over.is_empty() {
        agree::merge(as_lists(handed_over))
    } else {
        if !is_registered {
            report_missing(cx)?;
        }
        Ok(None)
    }
}

fn read_images(cx: &Context) -> Result<Vec<(String, Contents)>> {
    let mut embedded = glue::embedded_images(cx.module);
    if embedded.is_empty() {
        embedded.extend(cx.job.gpu_binary().and_then(|path| fs::read(path).ok()));
    }
    let mut images = Vec::new();
    // Compiler tests embed dummy files, which are no concern of ours.
    for bytes in embedded.iter().filter(|bytes| container::is_container(bytes)) {
        let containers = container::read_all(bytes);
        let containers = containers
            .map_err(|error| Diagnostic::unreadable("the embedded device image", &error))?;
        for entry in container::without_redundant_ptx(containers.concat()) {
            let contents = entry.bytes().and_then(|bytes| images::read_image(&bytes));
            let unreadable =
                |error| Diagnostic::unreadable(format!("the image for {}", entry.arch), &error);
            images.push((entry.arch.clone(), contents.map_err(unreadable)?));
        }
    }
    Ok(images)
}

fn warn_of_stale_images(cx: &mut Context, manifest: &Manifest, images: &[(String, Contents)]) {
    for (arch, contents) in images {
        let defined: HashSet<_> =
            contents.variables.iter().map(|symbol| (symbol.name.as_bytes(), symbol.size)).collect();
        let mut ours = manifest.variables.iter().filter(|variable| !variable.maybe_source);
        if let Some(lacking) = ours.find(|variable| {
            !defined.contains(&(variable.symbol.as_bytes(), variable.image_size()))
        }) {
            cx.report.warn(
                format!("the embedded image for {arch} lacks `{}` ({} bytes), so copies of it will fail", lacking.symbol, lacking.size),
                "build an image from the rewritten device module, and put it in with `devshadow rewrite --image FILE`",
            );
        }
    }
}

/// The module will register an image, but we cannot see what is in it.
fn report_missing(cx: &mut Context) -> Result<()> {
    let is_offloading =
        Glue::in_module(cx.module).is_some() && glue::embedded_images(cx.module).is_empty();
    let is_linked_later = cx.job.is_host_only() && cx.job.is_relocatable() == Some(true);
    if !is_offloading && !is_linked_later {
        return Ok(());
    }
    let message = "this host module has neither a device image nor a manifest, so no device variable can be registered";
    let help = "compile the device side with `emit-manifest=FILE`, then the host side with `manifest=FILE`";
    if cx.job.makes_object() {
        return Err(Diagnostic::error(message, help));
    }
    cx.report.warn(message.into(), help);
    Ok(())
}
