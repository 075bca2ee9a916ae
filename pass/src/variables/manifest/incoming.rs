//! Where the host job gets its manifest: a file, the embedded image, or the device job's hand-over.

use std::borrow::Cow;
use std::collections::HashSet;
use std::mem;

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_common::options::Options;
use devshadow_formats::container::{self, Entry};
use devshadow_formats::image::{self, Contents};
use devshadow_formats::manifest::Manifest;

use super::{agree, file, handover};
use crate::ir::target::{self, SPIRV};
use crate::ir::{images, markers};
use crate::job::Context;
use crate::tool::Tools;
use crate::variables::glue::{self, Glue};

/// Nothing if the unit exposes nothing.
pub fn load(cx: &mut Context, tools: Tools, is_registered: bool) -> Result<Option<Manifest>> {
    let handed_over = handover::take(cx)?;
    let mut images = read_images(cx)?;
    if handed_over.is_empty()
        && handover::is_expected(cx)
        && !cx.job.has_spirv_device()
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
        Vec::from_iter(manifests.into_iter().map(|(label, one)| (label, vec![one])))
    };
    let has_spirv = cx.job.has_spirv_device() || images.iter().any(|(arch, _)| arch == SPIRV);
    let is_given = !given.is_empty();
    let mut architectures = if is_given {
        as_lists(given)
    } else if !images.is_empty() {
        images.iter_mut().map(|(arch, it)| (arch.clone(), mem::take(&mut it.manifests))).collect()
    } else {
        as_lists(handed_over)
    };
    if has_spirv {
        refuse_wishes_for_spirv(cx, tools)?;
        architectures.push((SPIRV.into(), Vec::new()));
    }
    if architectures.is_empty() && !is_registered {
        report_missing(cx)?;
    }
    let manifest = agree::merge(architectures, tools)?;
    if let Some(manifest) = manifest.as_ref().filter(|_| is_given) {
        warn_of_stale_images(cx, manifest, &images);
    }
    Ok(manifest)
}

/// Clang 22 runs no pass on such code, so the device job could neither expose nor refuse anything.
fn refuse_wishes_for_spirv(cx: &Context, tools: Tools) -> Result<()> {
    let marked = markers::first_exposing(cx.module).map(|variable| variable.name());
    let Options { include, managed, pinned, counter, stream, .. } = cx.options;
    let is_asked = tools.iter().any(|tool| tool.is_asked_for(cx.options))
        || [include, managed, pinned, counter, stream].iter().any(|globs| !globs.is_empty());
    if marked.is_some() || is_asked {
        return target::refuse(SPIRV, marked);
    }
    Ok(())
}

fn read_images(cx: &Context) -> Result<Vec<(String, Contents)>> {
    let mut embedded = glue::embedded_images(cx.module);
    if embedded.is_empty()
        && let Some(path) = cx.job.gpu_binary()
    {
        embedded.push(file::read_image(&path)?);
    }
    let mut images = Vec::new();
    for bytes in &embedded {
        for entry in container::without_redundant_ptx(entries(cx, bytes)?) {
            let read = |bytes: Cow<[u8]>| match image::is_spirv(&bytes) {
                // Nothing is ever exposed in it.
                true => Ok(Contents::default()),
                false => images::read_image(&bytes),
            };
            let unreadable =
                |error| Diagnostic::unreadable(format!("the image for {}", entry.arch), &error);
            images.push((entry.arch.clone(), entry.bytes().and_then(read).map_err(unreadable)?));
        }
    }
    Ok(images)
}

fn entries<'a>(cx: &Context, bytes: &'a [u8]) -> Result<Vec<Entry<'a>>> {
    if let Some((language, arch)) = image::target(bytes).filter(|_| !container::is_container(bytes))
    {
        return Ok(vec![Entry::new(language, arch.unwrap_or_default(), bytes)]);
    }
    // A compile that is neither CUDA nor HIP can embed any file in the offload section.
    let is_plain_code = || cx.job.host_language().is_none() && Glue::in_module(cx.module).is_none();
    if image::is_placeholder(bytes) || !container::is_container(bytes) && is_plain_code() {
        return Ok(Vec::new());
    }
    let containers = container::read_all(bytes);
    Ok(containers
        .map_err(|error| Diagnostic::unreadable("the embedded device image", &error))?
        .concat())
}

fn warn_of_stale_images(cx: &mut Context, manifest: &Manifest, images: &[(String, Contents)]) {
    for (arch, contents) in images {
        let defined: HashSet<_> =
            contents.variables.iter().map(|symbol| (symbol.name.as_bytes(), symbol.size)).collect();
        let mut ours =
            manifest.variables.iter().filter(|it| !it.maybe_source && it.role().is_none());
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
