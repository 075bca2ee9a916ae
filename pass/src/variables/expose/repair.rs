//! Declarations that would miss their definition in the device link.

use devshadow_common::diagnostic::Result;
use devshadow_common::reserved::is_reserved;
use devshadow_formats::manifest::Language;

use super::rename::rename;
use crate::ir::{names, special_arrays};
use crate::llvm::{Global, Module};

/// Under `-fgpu-rdc`, clang renames a static when it meets the first host use. Kernels emitted
/// before that keep referring to the old name: to nothing, or to a second copy if it is `used`.
pub fn unsuffixed_statics(module: Module) {
    let mut pairs = Vec::new();
    for definition in module.definitions() {
        let name = definition.name();
        let old_name = match name.managed_pointer() {
            Some(pointer) => names::split_static(&pointer).map(|(base, _)| base.managed_value()),
            None => names::split_static(&name).map(|(base, _)| base),
        };
        let stale = old_name.and_then(|name| module.variable(name));
        pairs.extend(stale.map(|stale| (stale, definition)));
    }
    pairs.retain(|(stale, _)| stale.is_declaration() || stale.linkage().is_local());
    special_arrays::release(module, &Vec::from_iter(pairs.iter().map(|(stale, _)| *stale)));
    for (stale, definition) in pairs {
        stale.replace_with(*definition);
    }
}

/// Clang declares another unit's kernel as a plain function, and the device link refuses a launch of that.
pub fn launched_declarations(module: Module) {
    let launches = |it: &Global| {
        ["__cudaCDP2LaunchDevice", "cudaLaunchDevice"].iter().any(|name| it.name_starts_with(name))
    };
    for call in module.functions().into_iter().filter(launches).flat_map(Global::calls) {
        let kernel = call.operands()[0].without_casts().as_global();
        kernel
            .filter(|it| it.is_function() && it.is_declaration())
            .inspect(|it| it.make_cuda_kernel());
    }
}

/// The unit that defines such a variable renames it, so those that declare it must too.
pub fn illegal_declarations(module: Module, language: Language) -> Result<()> {
    for variable in module.variables().into_iter().filter(|variable| variable.is_declaration()) {
        let name = variable.name();
        if !name.as_bytes().is_empty() && !is_reserved(&name) {
            rename(variable, &names::legal(&name, language))?;
        }
    }
    Ok(())
}
