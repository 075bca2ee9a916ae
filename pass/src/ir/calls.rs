//! Who calls whom.

use std::collections::HashSet;

use super::images;
use crate::llvm::{Global, Module, Value};

/// These functions, and all that lead to one of them by direct calls.
pub fn with_callers(functions: impl IntoIterator<Item = Global>) -> HashSet<Global> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(functions));
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(function.calls().into_iter().map(|call| call.block().function()));
        }
    }
    found
}

pub fn is_indirect(instruction: Value) -> bool {
    instruction.callee().is_some_and(|it| it.as_global().is_none())
        && instruction.assembly_text().is_none()
}

pub fn is_called_indirectly(function: Global) -> bool {
    function.live_users().len() > function.calls().len()
}

pub fn indirect_callers(module: Module) -> Vec<Global> {
    module.functions().into_iter().filter(|it| it.instructions().any(is_indirect)).collect()
}

/// Under `-fgpu-rdc`, the functions that another unit can call or replace, or that may call into one.
pub fn open_to_other_units(module: Module) -> Vec<Global> {
    let kernels = images::kernel_set(module);
    let is_open = |function: &Global| {
        (!function.linkage().is_local() || is_called_indirectly(*function))
            && !kernels.contains(function)
            && !function.name_starts_with("llvm.")
            && !function.name_starts_with("__devshadow_")
    };
    module.functions().into_iter().filter(is_open).chain(indirect_callers(module)).collect()
}
