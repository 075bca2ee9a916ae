//! Registering the source's own kernels and variables, for a host module that clang gave no image.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::Name;
use devshadow_formats::image::Contents;
use devshadow_formats::manifest::Language;

use super::registrar::Registrar;
use crate::ir::target::Dialect;
use crate::llvm::{Global, Module};

const STUB_MARK: &str = "__device_stub__";

pub fn kernel_stubs(module: Module) -> Vec<Global> {
    let is_stub = |function: &Global| {
        !function.is_declaration() && function.name().to_string().contains(STUB_MARK)
    };
    module.functions().into_iter().filter(is_stub).collect()
}

/// Makes the `__cuda_register_globals` that clang would have.
pub fn register_globals(
    module: Module,
    language: Language,
    images: &[Contents],
    said: &mut Vec<Diagnostic>,
) -> Global {
    let name = Dialect::of(language).internal("_register_globals");
    let registrar = Registrar::new(module, language, &name);

    // A stub's mangled name differs from its kernel's in a length too, so they are compared demangled.
    let source_name = |name: &Name| name.readable().replace(STUB_MARK, "");
    let kernels = images.iter().flat_map(|image| &image.kernels);
    let kernels: HashMap<_, _> = kernels.map(|kernel| (source_name(kernel), kernel)).collect();
    for stub in kernel_stubs(module) {
        let name = source_name(&stub.name());
        match kernels.get(&name) {
            Some(kernel) => registrar.kernel((*stub, &kernel.to_string())),
            None => said.push(Diagnostic::warning(
                format!("the image has no kernel `{name}`, so launching it will fail"),
                "build the image from this module's own source, with the same flags",
            )),
        }
    }

    let mut seen = HashSet::new();
    let symbols = images.iter().flat_map(|image| &image.variables);
    for symbol in symbols.filter(|symbol| !symbol.managed && seen.insert(&symbol.name)) {
        // Clang's shadows are the host's only variables with no value.
        let is_shadow = |global: &Global| {
            global.initializer().is_some_and(|value| value.is_undef())
                && global.size() == Some(symbol.size)
        };
        if let Some(shadow) = module.variable(symbol.name.without_cuid()).filter(is_shadow) {
            registrar.variable(*shadow, symbol);
        }
    }
    registrar.finish()
}
