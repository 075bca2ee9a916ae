//! The globals in which clang says what source each function's counters cover.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_common::options::Globs;
use devshadow_formats::Name;
use devshadow_formats::profile::{FileTable, Regions};

use crate::ir::special_arrays;
use crate::llvm::{Global, Module, Value};

pub const PREFIX: &str = "__covrec_";
pub const FILE_TABLE: &str = "__llvm_coverage_mapping";

/// `<{ i64 name hash, i32 size, i64 function hash, i64 file table, [size x i8] regions }>`
pub struct Record {
    pub name_hash: u64,
    pub function_hash: u64,
    pub regions: Regions,
}

impl Record {
    pub fn decode(global: Global) -> Option<Self> {
        let fields = global.initializer()?;
        let integer = |index| fields.element(index)?.as_integer();
        let encoded = global.module().constant_bytes(fields.element(4)?)?;
        let regions = Regions { file_table: integer(3)?, encoded };
        Some(Self { name_hash: integer(0)?, function_hash: integer(2)?, regions })
    }

    pub fn encode(&self, module: Module) -> Value {
        let fields = [
            &self.name_hash.to_le_bytes()[..],
            &(self.regions.encoded.len() as u32).to_le_bytes(),
            &self.function_hash.to_le_bytes(),
            &self.regions.file_table.to_le_bytes(),
            &self.regions.encoded,
        ];
        module.bytes(&fields.concat())
    }
}

/// As with clang's, the linker keeps one record of an inline function, and one of its unused form.
pub fn name(name_hash: u64, is_used: bool) -> String {
    format!("{PREFIX}{name_hash:X}{}", if is_used { "u" } else { "" })
}

pub fn all(module: Module) -> impl Iterator<Item = Global> {
    module.variables().into_iter().filter(|global| global.name().starts_with(PREFIX))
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
    let is_wanted = |global| Some(*wanted.get(Record::decode(global)?.regions.file().ok()?)?);
    let unwanted: Vec<_> = all(module).filter(|&global| is_wanted(global) == Some(false)).collect();
    special_arrays::erase(module, &unwanted);
    Ok(())
}

fn wanted_files(files: &[Name], cover: &Globs) -> Vec<bool> {
    let path = |name: &Name| Path::new(OsStr::from_bytes(name.as_bytes())).to_owned();
    let directory = files.first().map(path).unwrap_or_default();
    let is_wanted = |file: &Name| {
        let full = directory.join(path(file));
        let relative = full.strip_prefix(&directory).unwrap_or(&full);
        let spellings = [&full, relative, Path::new(full.file_name().unwrap_or_default())];
        cover.match_any(&spellings.map(|path| path.to_string_lossy().into_owned()))
    };
    files.iter().map(is_wanted).collect()
}
