//! Declarations that would miss their definition in the device link.

use devshadow_formats::manifest::Language;

use super::{expose, origin};
use crate::diagnostic::Result;
use crate::llvm::Module;
use crate::names;

/// Under `-fgpu-rdc`, clang renames a static when it meets the first host use.
/// Kernels emitted before that keep referring to the old name, which nothing defines.
pub fn unsuffixed_statics(module: Module) {
    for definition in module.definitions() {
        let name = definition.name();
        let old_name = match name.managed_pointer() {
            Some(pointer) => names::split_static(&pointer).map(|(base, _)| base.managed_value()),
            None => names::split_static(&name).map(|(base, _)| base),
        };
        let stale = old_name.and_then(|name| module.variable(name));
        if let Some(stale) = stale.filter(|stale| stale.is_declaration()) {
            stale.replace_with(*definition);
        }
    }
}

/// The unit that defines such a variable renames it, so those that declare it must too.
pub fn illegal_declarations(module: Module, language: Language) -> Result<()> {
    for variable in module.variables().into_iter().filter(|variable| variable.is_declaration()) {
        let name = variable.name();
        if !name.as_bytes().is_empty() && !origin::is_reserved(&name) {
            expose::rename(variable, &names::legal(&name, language))?;
        }
    }
    Ok(())
}
