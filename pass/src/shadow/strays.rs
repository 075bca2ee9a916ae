//! Device variables that have strayed into the host module.
//!
//! `-Xclang -mlink-builtin-bitcode` reaches the host job too, and clang links the device library
//! in there as well. Its variables would pass for the host's own, and clash between files.

use crate::invocation::Context;
use crate::ir::special_arrays;
use crate::ir::target::{CONSTANT_SPACE, GLOBAL_SPACE};

/// Erases them. One that host code names becomes the declaration that it was in the source.
pub fn remove(cx: &Context) {
    let module = cx.module;
    if cx.job.host_language().is_none() || cx.job.linked_bitcode().next().is_none() {
        return;
    }
    let mut variables = module.definitions();
    variables.retain(|it| [GLOBAL_SPACE, CONSTANT_SPACE].contains(&it.address_space()));
    variables.retain(|it| !it.name_starts_with("llvm."));
    let mut kernels = module.functions();
    kernels.retain(|function| function.has_kernel_convention());
    special_arrays::release(module, &[&variables[..], &kernels].concat());
    kernels.into_iter().filter(|it| it.live_users().is_empty()).for_each(|it| it.erase());

    // One's initialiser can hold another's address.
    variables.iter().for_each(|it| it.set_initializer(it.value_type().zero()));
    for variable in variables {
        let name = variable.name();
        variable.set_name("");
        match variable.live_users().is_empty() {
            true => variable.erase(),
            false => {
                variable.replace_with(*module.declare_variable(name, module.int(8).array(0), 0))
            }
        }
    }
}
