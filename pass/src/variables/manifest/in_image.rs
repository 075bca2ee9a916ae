//! The manifest as a variable of the device module, which the image carries to the host job.

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_common::reserved::LEFT_ALONE_PREFIX;
use devshadow_formats::manifest::Language;
use devshadow_formats::manifest::Manifest;
use devshadow_formats::{Name, record};

use crate::ir::target::{GLOBAL_SPACE, make_visible};
use crate::ir::{images, names, special_arrays};
use crate::llvm::{Global, Linkage, Module};

pub fn load(module: Module) -> Result<Vec<(Global, Manifest)>> {
    let records = images::records(module, record::DEVICE_SYMBOL_PREFIX);
    records.map_err(|error| Diagnostic::unreadable("the device module", &error))
}

/// Puts the manifest into the module, so that it rides to the host job in the image.
pub fn store(module: Module, manifest: &Manifest, earlier: Option<Global>) -> Result<()> {
    let record = record::encode(manifest)
        .map_err(|error| Diagnostic::unreadable("the device module", &error))?;
    let record = module.bytes(&record);
    let name = format!("{}{}", record::DEVICE_SYMBOL_PREFIX, manifest.cuid);
    let stored = match earlier {
        Some(earlier) => earlier.rebuild(record, GLOBAL_SPACE),
        None => {
            module.define_variable(name, record, GLOBAL_SPACE).set_constant(true).set_alignment(1)
        }
    };
    make_visible(stored, manifest.language);
    special_arrays::keep_alive(module, &[stored]);
    Ok(())
}

/// Adds a symbol for each, so that `devshadow check` does not take it for a forgotten variable.
pub fn note_left_alone(module: Module, language: Language, variables: Vec<Name>) {
    let notes = variables.into_iter().map(|name| name.with_prefix(LEFT_ALONE_PREFIX));
    let notes = notes.filter(|note| names::is_legal(note, language) && module.get(note).is_none());
    let define = |note| {
        let note = module.define_variable(note, module.int(8).zero(), GLOBAL_SPACE);
        make_visible(note.set_linkage(Linkage::WeakOdr), language);
        note
    };
    special_arrays::keep_alive(module, &Vec::from_iter(notes.map(define)));
}
