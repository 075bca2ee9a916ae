//! Declarations that would miss their definition in the device link.

use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use super::{expose, origin};
use crate::diagnostic::Result;
use crate::llvm::Module;
use crate::names;

/// Under `-fgpu-rdc`, clang renames a static when it meets the first host use.
/// Kernels emitted before that keep referring to the old name, which nothing defines.
pub fn unsuffixed_statics(module: Module) {
    for name in module
        .variables()
        .into_iter()
        .filter(|variable| !variable.is_declaration())
        .map(|variable| variable.name())
        .collect::<Vec<_>>()
    {
        let (stem, half) = match name.as_bytes().strip_suffix(b".managed") {
            Some(stem) => (Name::from(stem), ".managed"),
            None => (name.clone(), ""),
        };
        let Some((base, _)) = stem.split_cuid().filter(|(base, _)| names::is_mangled(base)) else {
            continue;
        };
        let stale = module.variable(base.with_suffix(half)).filter(|stale| stale.is_declaration());
        if let Some((stale, definition)) = stale.zip(module.variable(&name)) {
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
