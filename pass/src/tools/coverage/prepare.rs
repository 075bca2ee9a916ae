//! What both sides do to clang's coverage data before it is lowered.

use std::collections::HashSet;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::mapping::{Kind, Mapping};
use devshadow_formats::outline::Entry;
use devshadow_formats::saved_run::Side;

use super::intrinsics::intrinsic_calls;
use super::sources::Sources;
use super::{outline, records};
use crate::ir::{names, special_arrays};
use crate::job::Context;
use crate::llvm::{Module, Value};

/// Returns the outlines of the files that are counted.
pub fn on(side: Side, cx: &mut Context) -> Result<Vec<Entry>> {
    if !cx.options.coverage {
        return Ok(Vec::new());
    }
    let mut sources = Sources::new(cx)?;
    let mut outlines = outline::of_unit(cx, side, &mut sources);
    outlines.extend(sources.of_toolchain());
    drop_unwanted(cx.module, &mut sources, cx.options.cover.is_empty()).map_err(unreadable)?;
    Ok(outlines)
}

pub fn unreadable(error: devshadow_formats::Error) -> Diagnostic {
    Diagnostic::unreadable("clang's coverage data", &error)
}

/// Takes the functions of the files that are left out off the report, and stops counting in them.
fn drop_unwanted(
    module: Module,
    sources: &mut Sources,
    drops_branches: bool,
) -> devshadow_formats::Result<()> {
    let Some(table) = records::file_table(module) else { return Ok(()) };
    // The first name is a folder's.
    let wanted = Vec::from_iter(table.names()?.iter().skip(1).map(|file| sources.is_wanted(file)));
    if wanted.iter().all(|&it| it) {
        return Ok(());
    }
    let is_wanted = |file: usize| wanted.get(file.wrapping_sub(1)).is_none_or(|&it| it);
    let (mut unwanted, mut hashes) = (Vec::new(), HashSet::new());
    for (global, mut record) in
        records::all(module).filter_map(|it| Some((it, records::decode(it)?)))
    {
        if !is_wanted(record.regions.file()?) {
            hashes.insert(record.name_hash);
            unwanted.push(global);
        } else if drops_branches {
            // The branches in a macro such as `assert` are not the project's.
            let whole = Mapping::decode(&record.regions.encoded)?;
            let mut kept = whole.clone();
            for body in kept.bodies.iter_mut().filter(|body| !is_wanted(body.file)) {
                body.regions.retain(|region| !matches!(region.kind, Kind::Branch(_, None)));
            }
            if kept != whole {
                record.regions.encoded = kept.encode();
                global.rebuild(module.bytes(&record.encode()), global.address_space());
            }
        }
    }
    special_arrays::erase(module, &unwanted);
    let is_unwanted = |call: &Value| {
        call.operands()[0].pointed_text().is_some_and(|name| hashes.contains(&names::hash(name)))
    };
    let calls = intrinsic_calls(module, "llvm.instrprof.");
    calls.into_iter().filter(is_unwanted).for_each(Value::erase_instruction);
    Ok(())
}
