//! The globals in which clang says what source each function's counters cover.

use devshadow_formats::hash;
use devshadow_formats::profile::{FileTable, Record};

use crate::llvm::{Global, Module};

pub const PREFIX: &str = "__covrec_";
pub const FILE_TABLE: &str = "__llvm_coverage_mapping";

pub fn decode(global: Global) -> Option<Record> {
    Record::decode_all(&global.module().constant_bytes(global.initializer()?)?).ok()?.pop()
}

/// What clang calls the record of a function that it has emitted.
pub fn clangs_name(name_hash: u64) -> String {
    format!("{PREFIX}{name_hash:X}u")
}

/// The linker keeps one record of each name: one for an inline function, but each of its namesakes'.
pub fn own_name(record: &Record) -> String {
    let place = match record.function_hash {
        // Nothing else tells unused functions apart.
        0 => hash(&record.regions.encoded),
        salted => salted,
    };
    format!("{PREFIX}{:X}_{place:X}", record.name_hash)
}

pub fn all(module: Module) -> impl Iterator<Item = Global> {
    module.variables().into_iter().filter(|global| global.name_starts_with(PREFIX))
}

pub fn file_table(module: Module) -> Option<FileTable> {
    module.constant_bytes(module.variable(FILE_TABLE)?.initializer()?).map(FileTable)
}
