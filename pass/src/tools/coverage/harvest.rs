//! Taking clang's profile data out of a device module, before LLVM lowers it to something PTX cannot hold.

use std::collections::{BTreeMap, HashMap};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::outline::Entry;
use devshadow_formats::profile::{DEVICE_SUFFIX, FileTable, Function, Record};
use devshadow_formats::saved_run::Side;

use super::intrinsics::{
    INCREMENT, UNUSED_NAMES, VALUE_PROFILE, VERSION_VARIABLE, intrinsic_calls,
};
use super::{mcdc, prepare, records, refuse};
use crate::ir::{images, names, special_arrays};
use crate::job::Context;
use crate::llvm::{Global, Module, Value};

pub struct Harvest {
    pub functions: Vec<Function>,
    pub file_table: Option<FileTable>,
    pub increments: Vec<Increment>,
    pub outlines: Vec<Entry>,
}

pub struct Increment {
    pub call: Value,
    pub function: u32,
    pub counter: u32,
    pub step: Value,
    pub is_test_vector: bool,
}

pub fn read(cx: &mut Context) -> Result<Harvest> {
    let (module, cover) = (cx.module, &cx.options.cover);
    let is_ir_level = module.get(VERSION_VARIABLE).is_some();
    refuse::on_device(cx, is_ir_level)?;
    if is_ir_level && !cover.is_empty() {
        fail!("`cover=` picks files by their coverage mapping, which `-fprofile-generate` does not make"; "remove `cover=`");
    }
    let outlines = prepare::on(Side::Device, cx)?;
    let all = records::all(module).filter_map(records::decode);
    let mut functions = Functions {
        list: Vec::new(),
        numbers: HashMap::new(),
        records: all.map(|record| (record.name_hash, record)).collect(),
        is_ir_level,
    };

    let kernels = images::kernel_set(module);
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
            let counter = integer(counter) as u32;
            increments.push(Increment { call, function, counter, step, is_test_vector: false });
        }
    }
    increments.extend(functions.add_test_vectors(module)?);
    for name in special_arrays::elements(module, UNUSED_NAMES) {
        functions.number(name, 0, 0, false);
    }
    intrinsic_calls(module, VALUE_PROFILE)
        .into_iter()
        .for_each(|call| functions.add_value_site(call));
    Ok(Harvest {
        functions: functions.list,
        file_table: records::file_table(module),
        increments,
        outlines,
    })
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

    /// Comes after all other increments are known.
    fn add_test_vectors(&mut self, module: Module) -> Result<Vec<Increment>> {
        let (mut updates, mut increments) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for call in intrinsic_calls(module, mcdc::UPDATE) {
            let number =
                call.operands()[0].pointed_text().and_then(|name| *self.numbers.get(&name)?);
            updates.entry(number).or_default().push(call);
        }
        for (number, function) in (0..).zip(&mut self.list) {
            let vectors = mcdc::test_vectors(function.regions.as_ref())?;
            let updates = updates.remove(&Some(number)).unwrap_or_default();
            for (call, vector, step) in mcdc::steps(&updates, vectors)? {
                let counter = function.counters + vector;
                increments.push(Increment {
                    call,
                    function: number,
                    counter,
                    step,
                    is_test_vector: true,
                });
            }
            function.counters += vectors;
        }
        Ok(increments)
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
            .any(|prefix| global.name_starts_with(prefix))
    };
    special_arrays::set_elements(module, UNUSED_NAMES, &[]);
    // The lowering pass adds a function that refers to the profile runtime, even with nothing to lower.
    let data: Vec<_> =
        module.functions().into_iter().chain(module.variables()).filter(is_profile_data).collect();
    special_arrays::erase(module, &data);
}
