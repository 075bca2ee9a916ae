//! Taking clang's profile data out of a device module, before LLVM lowers it to something PTX cannot hold.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::options::Globs;
use devshadow_formats::Name;
use devshadow_formats::profile::{FileTable, Function};

use super::records::{self, Record};
use super::{DEVICE_SUFFIX, INCREMENT, UNUSED_NAMES, VALUE_PROFILE};
use crate::ir::{images, names, special_arrays};
use crate::llvm::{Global, Module, Value};

/// Only `-fprofile-generate` defines this in a module.
const IR_LEVEL_MARK: &str = "__llvm_profile_raw_version";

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
    records::drop_unwanted(module, cover)?;
    let all = records::all(module).filter_map(Record::decode);
    let mut functions = Functions {
        list: Vec::new(),
        numbers: HashMap::new(),
        records: all.map(|record| (record.name_hash, record)).collect(),
        is_ir_level,
    };

    let kernels: HashSet<_> = images::kernels(module).into_iter().collect();
    let mut increments = Vec::new();
    for call in intrinsic_calls(module, INCREMENT) {
        // The callee is the last operand, after the step if there is one.
        let [name, hash, counters, counter, ref rest @ .., _] = call.operands()[..] else {
            unreachable!("the intrinsic takes four arguments or five");
        };
        let is_kernel = kernels.contains(&call.block().function());
        if let Some(function) =
            functions.number(name, integer(hash), integer(counters) as u32, is_kernel)
        {
            let step = rest.first().copied().unwrap_or(module.i64(1));
            increments.push(Increment { call, function, counter: integer(counter) as u32, step });
        }
    }
    for name in special_arrays::elements(module, UNUSED_NAMES) {
        functions.number(name, 0, 0, false);
    }
    intrinsic_calls(module, VALUE_PROFILE)
        .into_iter()
        .for_each(|call| functions.add_value_site(call));
    Ok(Harvest { functions: functions.list, file_table: records::file_table(module), increments })
}

struct Functions {
    list: Vec<Function>,
    numbers: HashMap<Name, Option<u32>>,
    /// By the hash of the name.
    records: HashMap<u64, Record>,
    is_ir_level: bool,
}

impl Functions {
    /// Its place in the list. Nothing if it has no regions, as in system headers: no report could show its counts.
    fn number(&mut self, name: Value, hash: u64, counters: u32, is_kernel: bool) -> Option<u32> {
        let name = name.pointed_text().expect("a profile name is a constant string");
        *self.numbers.entry(name).or_insert_with_key(|name| {
            let record = self.records.remove(&names::hash(name));
            if record.is_none() && !self.is_ir_level {
                return None;
            }
            let suffix = if self.is_ir_level || is_kernel { "" } else { DEVICE_SUFFIX };
            self.list.push(Function {
                name: name.with_suffix(suffix),
                hash: record.as_ref().map_or(hash, |record| record.function_hash),
                counters,
                value_sites: Vec::new(),
                regions: record.map(|record| record.regions),
            });
            Some(self.list.len() as u32 - 1)
        })
    }

    /// `-fprofile-use` rejects a record whose number of value sites is not the function's.
    fn add_value_site(&mut self, call: Value) {
        let [name, hash, _value, kind, site, ..] = call.operands()[..] else {
            unreachable!("the intrinsic takes five arguments");
        };
        if let Some(function) = self.number(name, integer(hash), 0, false) {
            let (sites, kind) =
                (&mut self.list[function as usize].value_sites, integer(kind) as usize);
            sites.resize(sites.len().max(kind + 1), 0);
            sites[kind] = sites[kind].max(integer(site) as u32 + 1);
        }
    }
}

fn integer(argument: Value) -> u64 {
    argument.as_integer().expect("the intrinsic takes a constant")
}

/// Removes every trace of profiling that is left.
pub fn erase(module: Module) {
    intrinsic_calls(module, "llvm.instrprof.").into_iter().for_each(Value::erase_instruction);
    let is_profile_data = |global: &Global| {
        [records::PREFIX, "__llvm_coverage_", "__llvm_profile_", "__profn_", "__profd_"]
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
