//! Making the [outlines](devshadow_formats::outline) of a unit's files from its preprocessed text.
//!
//! That takes a small part of a compile's time, and needs none of clang's headers or libraries.

mod functions;
mod scan;
mod tokens;

use std::collections::BTreeMap;
use std::fs;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::outline::{self, Entry, Function, Outline};
use devshadow_formats::saved_run::Side;

use self::tokens::Tokens;
use super::sources::{Sources, path_of};
use crate::ir::{names, special_arrays};
use crate::job::{Context, rerun};
use crate::llvm::Module;

/// Nothing unless clang is making a coverage mapping from source.
pub fn of_unit(cx: &mut Context, side: Side, sources: &mut Sources) -> Vec<Entry> {
    let text = match cx.job.maps_source().then(|| rerun::preprocessed(cx.job)) {
        None => return Vec::new(),
        Some(Ok(text)) => text,
        Some(Err(why)) => {
            cx.report.warn(
                format!("templates that nothing instantiates will not count as missed: {why}"),
                "check that `clang -E` works with this file's flags, and that TMPDIR has room",
            );
            return Vec::new();
        }
    };
    let tokens = Tokens::read(&text, |file| sources.admit(file));
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (file, function) in functions::on(side, &tokens.list) {
        by_file.entry(file).or_default().push(function);
    }
    let wanted = tokens.files.iter().enumerate().filter(|(_, (_, is_wanted))| *is_wanted);
    let outlines = wanted.filter_map(|(number, (file, _))| {
        let mut functions = by_file.remove(&number).unwrap_or_default();
        let is_named = !cx.options.cover.is_empty();
        let is_needed =
            is_named || number == 0 || !functions.is_empty() || sources.has_regions(file);
        // A pipe would have nothing more to give, and might never say so.
        let text = (is_needed && path_of(file).is_file()).then(|| fs::read(path_of(file)))?.ok()?;
        let lines = Vec::from_iter(text.split(|&byte| byte == b'\n'));
        functions.retain(|function| is_written_out(function, &lines));
        let (folder, name) = sources.as_mapped(file);
        Some(Entry::File(Outline {
            folder,
            name,
            digest: outline::digest(&text),
            is_unit: number == 0,
            is_named,
            functions,
        }))
    });
    let mut entries = Vec::from_iter(outlines);
    entries.extend(sources.globs().map(|(glob, has_match)| Entry::Cover(glob, has_match)));
    entries
}

/// A function that a macro makes is mapped to the macro's definition, and not to these lines.
fn is_written_out(function: &Function, lines: &[&[u8]]) -> bool {
    let has = |line: u32, brace| {
        lines.get((line as usize).wrapping_sub(1)).is_some_and(|it| it.contains(brace))
    };
    has(function.span[0], &b'{') && has(function.span[1], &b'}')
}

/// The linker keeps one of each entry, however many units have it.
pub fn store_on_host(module: Module, entries: &[Entry]) -> Result<()> {
    let mut stored = Vec::new();
    for entry in entries {
        let bytes = entry.encode().map_err(|error| Diagnostic::unreadable("an outline", &error))?;
        let name = format!("__devshadow_outline_{:x}", names::hash(&bytes));
        if module.get(&name).is_none() {
            let global = module.define_variable(name, module.bytes(&bytes), 0).set_constant(true);
            global.set_section(outline::HOST_SECTION).set_alignment(1).exempt_from_sanitizers();
            stored.push(global.share_within_binary());
        }
    }
    special_arrays::retain_in_link(module, &stored);
    Ok(())
}
