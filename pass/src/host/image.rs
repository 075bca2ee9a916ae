//! Putting a device image into a host module, for builds that run each tool by hand.

use std::collections::HashMap;

use devshadow_formats::image::Contents;
use devshadow_formats::manifest::Language;
use devshadow_formats::{Name, container};

use super::glue::{self, Glue, Style};
use super::{create, register};
use crate::diagnostic::{Diagnostic, Result, fail};
use crate::images;
use crate::llvm::{Builder, Global, Linkage, Module, Visibility};
use crate::target::Dialect;

const STUB_MARK: &str = "__device_stub__";

pub fn set(module: Module, bytes: &[u8], said: &mut Vec<Diagnostic>) -> Result<()> {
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
            let Style::Constructor(constructor) = create::with_image(module, language, bytes).style
            else {
                unreachable!("a constructor was just made");
            };
            Glue::on_registration(
                constructor,
                language,
                register_source(module, language, &images, said),
            );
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
            crate::special_arrays::keep_alive(module, &[global]);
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
            .filter(|global| global.name().starts_with("__hip_gpubin_handle"))
        {
            handle.set_initializer(module.null());
            handle
                .set_visibility(Visibility::Default)
                .set_linkage(Linkage::Internal)
                .leave_comdat();
        }
    }
}

pub fn kernel_stubs(module: Module) -> Vec<Global> {
    let is_stub = |function: &Global| {
        !function.is_declaration() && function.name().to_string().contains(STUB_MARK)
    };
    module.functions().into_iter().filter(is_stub).collect()
}

/// What clang's `__cuda_register_globals` would do: the source's kernels and variables.
fn register_source(
    module: Module,
    language: Language,
    images: &[Contents],
    said: &mut Vec<Diagnostic>,
) -> Global {
    let dialect = Dialect::of(language);
    let function = module.add_function(
        dialect.internal("_register_globals"),
        module.void().function(&[module.ptr()]),
    );
    let (body, handle) =
        (Builder::starting(function.set_linkage(Linkage::Internal)), function.parameter(0));

    // A stub's mangled name differs from its kernel's in a length too, so they are compared demangled.
    let source_name = |name: &Name| name.readable().replace(STUB_MARK, "");
    let kernels = images.iter().flat_map(|image| &image.kernels);
    let kernels: HashMap<_, _> = kernels.map(|kernel| (source_name(kernel), kernel)).collect();
    for stub in kernel_stubs(module) {
        let name = source_name(&stub.name());
        match kernels.get(&name) {
            Some(kernel) => register::register_kernel(
                &body,
                module,
                language,
                handle,
                (*stub, &kernel.to_string()),
            ),
            None => said.push(Diagnostic::warning(
                format!("the image has no kernel `{name}`, so launching it will fail"),
                "build the image from this module's own source, with the same flags",
            )),
        }
    }

    let mut seen = std::collections::HashSet::new();
    for symbol in images
        .iter()
        .flat_map(|image| &image.variables)
        .filter(|symbol| !symbol.managed && seen.insert(&symbol.name))
    {
        // Clang's shadows are the host's only variables with no value.
        let is_shadow = |global: &Global| {
            global.initializer().is_some_and(|value| value.is_undef())
                && global.size() == Some(symbol.size)
        };
        if let Some(shadow) = module.variable(symbol.name.without_cuid()).filter(is_shadow) {
            let (name, no) = (module.c_string(&symbol.name), module.i32(0));
            let arguments = [
                handle,
                *shadow,
                name,
                name,
                no,
                module.i64(symbol.size),
                module.i32(symbol.constant.into()),
                no,
            ];
            body.call_external(&dialect.internal("RegisterVar"), module.void(), &arguments);
        }
    }
    body.ret(None);
    function
}
