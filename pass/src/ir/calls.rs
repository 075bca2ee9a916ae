//! Who calls whom.

use std::collections::HashSet;

use super::images;
use crate::llvm::{Global, Linkage, Module, Value};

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

/// These functions, and all that they lead to by direct calls.
pub fn with_callees(functions: impl IntoIterator<Item = Global>) -> HashSet<Global> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(functions));
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(callees(function));
        }
    }
    found
}

pub fn callees(function: Global) -> impl Iterator<Item = Global> {
    function.instructions().filter_map(|it| it.callee()?.as_global().filter(|it| it.is_function()))
}

/// Whether another unit supplies its code, or may replace it. The GPU's own system calls do not count.
pub fn is_in_other_unit(function: Global) -> bool {
    const BUILT_IN: [&str; 6] =
        ["llvm.", "__nv", "__assertfail", "__ockl_", "__ocml_", "__devshadow_"];
    let is_built_in = BUILT_IN.iter().any(|start| function.name_starts_with(start))
        || ["vprintf", "malloc", "free"].iter().any(|name| function.has_name(name));
    function.is_declaration() && !is_built_in
        || matches!(function.linkage(), Linkage::Weak | Linkage::LinkOnce)
}

/// Whether a thread that gets to this instruction is sure to get past it.
pub fn is_passed(instruction: Value) -> bool {
    const JUMPS: [&str; 9] =
        ["bra", "brx", "brk", "call", "ret", "exit", "trap", "endpgm", "pc_b64"];
    const STOPS: [&str; 4] =
        ["llvm.trap", "llvm.debugtrap", "llvm.nvvm.exit", "llvm.amdgcn.endpgm"];
    match (instruction.assembly_text(), instruction.callee()) {
        (Some(text), _) => !JUMPS.iter().any(|it| String::from_utf8_lossy(&text).contains(it)),
        (None, Some(callee)) if callee.name_starts_with("llvm.") => {
            !STOPS.iter().any(|it| callee.name_starts_with(it))
        }
        (None, Some(_)) => instruction.is_speculatable(),
        (None, None) => instruction != instruction.block().terminator(),
    }
}

pub fn is_indirect(instruction: Value) -> bool {
    instruction.callee().is_some_and(|it| it.as_global().is_none())
        && instruction.assembly_text().is_none()
}

pub fn is_called_indirectly(function: Global) -> bool {
    let is_listed = |user: &Value| {
        let in_lists = |it: &Value| it.as_global().is_some_and(|it| it.name_starts_with("llvm."));
        !user.is_instruction() && user.as_global().is_none() && user.users().iter().all(in_lists)
    };
    function.live_users().iter().filter(|it| !is_listed(it)).count() > function.calls().len()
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
