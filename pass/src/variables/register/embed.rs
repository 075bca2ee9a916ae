//! Putting a device image into a host module, for builds that run each tool by hand.

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_formats::container;
use devshadow_formats::manifest::Language;

use super::{create, source};
use crate::ir::target::Dialect;
use crate::ir::{images, special_arrays};
use crate::llvm::{Linkage, Module, Visibility};
use crate::variables::glue::{self, Glue, Style};

pub fn image(module: Module, bytes: &[u8], said: &mut Vec<Diagnostic>) -> Result<()> {
    let unreadable = |error| Diagnostic::unreadable("the image", &error);
    let entries = match container::is_container(bytes) {
        true => container::read_all(bytes).map_err(unreadable)?.concat(),
        false => Vec::new(),
    };
    let Some(language) = entries.first().map(|entry| entry.language) else {
        fail!("the image is not a container of device code"; "pack it with `fatbinary --create`, or `clang-offload-bundler` for HIP");
    };
    let glue = Glue::in_module(module);
    if let Some(other) = glue.as_ref().map(|glue| glue.language).filter(|&other| other != language)
    {
        fail!("the image is for {language}, but the host module is {other}"; "give it the image of its own device code");
    }
    let takes_offload_binary = matches!(glue, Some(Glue { style: Style::Entries, .. }));
    if takes_offload_binary != container::is_offload_binary(bytes) {
        fail!(
            "the image is not packed the way that this module's driver packs it";
            "under `--offload-new-driver -fgpu-rdc` use `clang-offload-packager`; otherwise `fatbinary` or `clang-offload-bundler`"
        );
    }
    match glue.map(|glue| glue.style) {
        Some(Style::Entries) => replace_offload_binary(module, bytes),
        Some(Style::Constructor(_)) => replace_wrapped(module, language, bytes),
        None => {
            let read = |entry: &container::Entry| images::read_image(&entry.bytes()?);
            let images: std::result::Result<Vec<_>, _> =
                container::without_redundant_ptx(entries).iter().map(read).collect();
            let images = images.map_err(unreadable)?;
            let constructor = create::with_image(module, language, bytes);
            let register = source::register_globals(module, language, &images, said);
            Glue::on_registration(constructor, language, register);
        }
    }
    Ok(())
}

fn replace_offload_binary(module: Module, bytes: &[u8]) {
    let embedded = module
        .variables()
        .into_iter()
        .find(|global| global.section() == glue::OFFLOAD_SECTION.into());
    match embedded {
        Some(global) => _ = global.rebuild(module.bytes(bytes), 0),
        None => {
            let global = module.private_constant("llvm.embedded.object", module.bytes(bytes));
            // The linker wrapper takes the section out, and the linker must not copy it.
            global.set_section(glue::OFFLOAD_SECTION).set_alignment(8).set_metadata("exclude", &[]);
            special_arrays::keep_alive(module, &[global]);
        }
    }
}

fn replace_wrapped(module: Module, language: Language, bytes: &[u8]) {
    let old = glue::wrapped_image(module, language).expect("clang's constructor has a wrapper");
    let was_missing = old.is_declaration();
    let image = old.rebuild(module.bytes(bytes), 0);
    if was_missing {
        // A host-only HIP module expects the linker to supply the image and its handle.
        let dialect = Dialect::of(language);
        image
            .set_linkage(Linkage::Private)
            .set_section(dialect.image_section)
            .set_alignment(dialect.image_alignment);
        for handle in module
            .variables()
            .into_iter()
            .filter(|global| global.name_starts_with("__hip_gpubin_handle"))
        {
            handle.set_initializer(module.null());
            handle
                .set_visibility(Visibility::Default)
                .set_linkage(Linkage::Internal)
                .leave_comdat();
        }
    }
}
