//! Taking clang's profile data out of a device module, before LLVM lowers it to something PTX cannot hold.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_formats::Name;
use devshadow_formats::profile::{FileTable, Function, Regions};

use super::{DEVICE_SUFFIX, FILE_TABLE, INCREMENT, RECORD_PREFIX, UNUSED_NAMES, VALUE_PROFILE};
use crate::diagnostic::{Diagnostic, Result, fail};
use crate::llvm::{Global, Module, Value};
use crate::options::Globs;
use crate::{images, names, special_arrays};

/// Only `-fprofile-generate` defines this in a module.
const IR_LEVEL_MARK: &str = "__llvm_profile_raw_version";

#[derive(Default)]
pub struct Harvest {
    pub functions: Vec<Function>,
    pub file_table: Option<FileTable>,
    pub increments: Vec<Increment>,
}

pub struct Increment {
    pub call: Value,
    pub function: u32,
    pub counter: u32,
    pub step: Value,
}

pub fn read(module: Module, cover: &Globs) -> Result<Harvest> {
    let is_ir_level = module.get(IR_LEVEL_MARK).is_some();
    refuse_unsupported(module, is_ir_level)?;
    if is_ir_level && !cover.is_empty() {
        fail!("`cover=` picks files by their coverage mapping, which `-fprofile-generate` does not make"; "remove `cover=`");
    }
    let file_table = file_table(module);
    drop_unwanted_records(module, cover)?;
    let decoded = records(module).filter_map(decode_record);
    let mut records: HashMap<_, _> =
        decoded.map(|(name_hash, hash, regions)| (name_hash, (hash, regions))).collect();

    let kernels: HashSet<_> = images::kernels(module).into_iter().collect();
    let mut harvest = Harvest { file_table, ..Harvest::default() };
    let mut numbers: HashMap<Name, Option<u32>> = HashMap::new();
    let mut number_of =
        |functions: &mut Vec<Function>, name: Value, hash, counters, is_kernel: bool| {
            *numbers.entry(profile_name(name)).or_insert_with_key(|name| {
                let record = records.remove(&names::hash(name));
                // Without regions, as in system headers, no report could show its counts.
                (is_ir_level || record.is_some()).then(|| {
                    functions.push(Function {
                        name: name.with_suffix(if is_ir_level || is_kernel {
                            ""
                        } else {
                            DEVICE_SUFFIX
                        }),
                        hash: record.as_ref().map_or(hash, |(hash, _)| *hash),
                        counters,
                        value_sites: Vec::new(),
                        regions: record.map(|(_, regions)| regions),
                    });
                    functions.len() as u32 - 1
                })
            })
        };
    let integer = |value: Value| value.as_integer().expect("the intrinsic takes a constant");
    for call in intrinsic_calls(module, INCREMENT) {
        let operands = call.operands();
        let is_kernel = kernels.contains(&call.block().function());
        if let Some(function) = number_of(
            &mut harvest.functions,
            operands[0],
            integer(operands[1]),
            integer(operands[2]) as u32,
            is_kernel,
        ) {
            // The callee is the last operand, after the step if there is one.
            let step = if operands.len() > 5 { operands[4] } else { module.i64(1) };
            harvest.increments.push(Increment {
                call,
                function,
                counter: integer(operands[3]) as u32,
                step,
            });
        }
    }
    for name in special_arrays::elements(module, UNUSED_NAMES) {
        number_of(&mut harvest.functions, name, 0, 0, false);
    }
    // `-fprofile-use` rejects a record whose number of value sites is not the function's.
    for operands in intrinsic_calls(module, VALUE_PROFILE).into_iter().map(Value::operands) {
        if let Some(function) =
            number_of(&mut harvest.functions, operands[0], integer(operands[1]), 0, false)
        {
            let (sites, kind) = (
                &mut harvest.functions[function as usize].value_sites,
                integer(operands[3]) as usize,
            );
            sites.resize(sites.len().max(kind + 1), 0);
            sites[kind] = sites[kind].max(integer(operands[4]) as u32 + 1);
        }
    }
    Ok(harvest)
}

fn file_table(module: Module) -> Option<FileTable> {
    module.constant_bytes(module.variable(FILE_TABLE)?.initializer()?).map(FileTable)
}

fn records(module: Module) -> impl Iterator<Item = Global> {
    module.variables().into_iter().filter(|global| global.name().starts_with(RECORD_PREFIX))
}

/// Takes the functions of files that `cover` leaves out off the report. Serves the host too.
pub fn drop_unwanted_records(module: Module, cover: &Globs) -> Result<()> {
    let Some(table) = file_table(module).filter(|_| !cover.is_empty()) else {
        return Ok(());
    };
    let wanted = wanted_files(
        &table.names().map_err(|error| Diagnostic::unreadable("clang's coverage data", &error))?,
        cover,
    );
    let is_wanted = |record| Some(*wanted.get(decode_record(record)?.2.file().ok()?)?);
    let unwanted: Vec<_> =
        records(module).filter(|&record| is_wanted(record) == Some(false)).collect();
    special_arrays::erase(module, &unwanted);
    Ok(())
}

/// Removes every trace of profiling that is left.
pub fn erase(module: Module) {
    intrinsic_calls(module, "llvm.instrprof.").into_iter().for_each(Value::erase_instruction);
    let is_profile_data = |global: &Global| {
        [RECORD_PREFIX, "__llvm_coverage_", "__llvm_profile_", "__profn_", "__profd_"]
            .iter()
            .any(|prefix| global.name().starts_with(prefix))
    };
    special_arrays::set_elements(module, UNUSED_NAMES, &[]);
    // The lowering pass adds a function that refers to the profile runtime, even with nothing to lower.
    let data: Vec<_> =
        module.functions().into_iter().chain(module.variables()).filter(is_profile_data).collect();
    special_arrays::erase(module, &data);
}

fn refuse_unsupported(module: Module, is_ir_level: bool) -> Result<()> {
    const UNSUPPORTED: [(&str, &str, &str); 5] = [
        ("llvm.instrprof.mcdc", "MC/DC coverage", "-fcoverage-mcdc"),
        ("llvm.instrprof.cover", "single-byte coverage", "the option that turns it on"),
        ("llvm.instrprof.timestamp", "temporal profiling", "-ftemporal-profile"),
        ("llvm.instrprof.callsite", "contextual profiling", "-profile-context-root"),
        (VALUE_PROFILE, "value profiling", "-enable-value-profiling"),
    ];
    for (intrinsic, feature, flag) in UNSUPPORTED {
        if !(is_ir_level && intrinsic == VALUE_PROFILE
            || intrinsic_calls(module, intrinsic).is_empty())
        {
            fail!("{feature} is not supported in device code"; "remove {flag}, or pass it after `-Xarch_host`");
        }
    }
    Ok(())
}

/// In the order of the code.
fn intrinsic_calls(module: Module, prefix: &str) -> Vec<Value> {
    let intrinsics =
        module.functions().into_iter().filter(|function| function.name().starts_with(prefix));
    intrinsics.flat_map(Global::calls).collect()
}

fn profile_name(pointer: Value) -> Name {
    pointer.pointed_text().expect("a profile name is a constant string")
}

/// `{ i64 name hash, i32 size, i64 function hash, i64 file table, [size x i8] regions }`
pub fn decode_record(record: Global) -> Option<(u64, u64, Regions)> {
    let fields = record.initializer()?;
    let integer = |index| fields.element(index)?.as_integer();
    let regions = Regions {
        file_table: integer(3)?,
        encoded: record.module().constant_bytes(fields.element(4)?)?,
    };
    Some((integer(0)?, integer(2)?, regions))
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
