//! The globals in which clang says what source each function's counters cover.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::profile::{FileTable, Record};
use devshadow_formats::{Name, mapping};

use crate::invocation::{Context, Files};
use crate::ir::{names, special_arrays};
use crate::llvm::{Global, Module, Value};

pub const PREFIX: &str = "__covrec_";
pub const FILE_TABLE: &str = "__llvm_coverage_mapping";

pub fn decode(global: Global) -> Option<Record> {
    Record::decode_all(&global.module().constant_bytes(global.initializer()?)?).ok()?.pop()
}

/// As with clang's, the linker keeps one record of an inline function, and one of its unused form.
pub fn name(name_hash: u64, is_used: bool) -> String {
    format!("{PREFIX}{name_hash:X}{}", if is_used { "u" } else { "" })
}

pub fn all(module: Module) -> impl Iterator<Item = Global> {
    module.variables().into_iter().filter(|global| global.name_starts_with(PREFIX))
}

pub fn file_table(module: Module) -> Option<FileTable> {
    module.constant_bytes(module.variable(FILE_TABLE)?.initializer()?).map(FileTable)
}

/// Takes the functions of the files that are left out off the report, and stops counting in them.
pub fn drop_unwanted(cx: &Context) -> Result<()> {
    let (module, cover) = (cx.module, &cx.options.cover);
    let Some(table) = file_table(module).filter(|_| cx.options.coverage) else { return Ok(()) };
    let unreadable = |error| Diagnostic::unreadable("clang's coverage data", &error);
    let (names, mut files) = (table.names().map_err(unreadable)?, Files::new(cx, cover));
    let path = |name: &Name| Path::new(OsStr::from_bytes(name.as_bytes())).to_owned();
    let folder = names.first().map(path).unwrap_or_default();
    let wanted = Vec::from_iter(names.iter().map(|file| match cover.is_empty() {
        true => files.is_wanted(file.as_bytes()),
        false => cover.match_file(&folder, &path(file)),
    }));
    if wanted.iter().skip(1).all(|&it| it) {
        return Ok(());
    }
    let is_wanted = |file: usize| wanted.get(file).is_none_or(|&it| it);
    let (mut unwanted, mut hashes) = (Vec::new(), HashSet::new());
    for (global, mut record) in all(module).filter_map(|it| Some((it, decode(it)?))) {
        if !is_wanted(record.regions.file().map_err(unreadable)?) {
            hashes.insert(record.name_hash);
            unwanted.push(global);
        } else if cover.is_empty() {
            // The branches in a macro such as `assert` are not the project's.
            let kept = mapping::without_branches(&record.regions.encoded, is_wanted)
                .map_err(unreadable)?;
            if std::mem::replace(&mut record.regions.encoded, kept) != record.regions.encoded {
                global.rebuild(module.bytes(&record.encode()), global.address_space());
            }
        }
    }
    special_arrays::erase(module, &unwanted);
    let is_unwanted = |call: &Value| {
        call.operands()[0].pointed_text().is_some_and(|name| hashes.contains(&names::hash(name)))
    };
    let calls = super::intrinsic_calls(module, "llvm.instrprof.");
    calls.into_iter().filter(is_unwanted).for_each(Value::erase_instruction);
    Ok(())
}
