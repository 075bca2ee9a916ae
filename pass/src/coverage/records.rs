//! The globals in which clang says what source each function's counters cover.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_common::options::Globs;
use devshadow_formats::Name;
use devshadow_formats::profile::{FileTable, Record};

use crate::ir::special_arrays;
use crate::llvm::{Global, Module};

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

/// Takes the functions of files that `cover` leaves out off the report.
pub fn drop_unwanted(module: Module, cover: &Globs) -> Result<()> {
    let Some(table) = file_table(module).filter(|_| !cover.is_empty()) else {
        return Ok(());
    };
    let unreadable = |error| Diagnostic::unreadable("clang's coverage data", &error);
    let wanted = wanted_files(&table.names().map_err(unreadable)?, cover);
    let is_wanted = |global| Some(*wanted.get(decode(global)?.regions.file().ok()?)?);
    let unwanted: Vec<_> = all(module).filter(|&global| is_wanted(global) == Some(false)).collect();
    special_arrays::erase(module, &unwanted);
    Ok(())
}

fn wanted_files(files: &[Name], cover: &Globs) -> Vec<bool> {
    let path = |name: &Name| Path::new(OsStr::from_bytes(name.as_bytes())).to_owned();
    let directory = files.first().map(path).unwrap_or_default();
    files.iter().map(|file| cover.match_file(&directory, &path(file))).collect()
}
