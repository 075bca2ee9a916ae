//! Device variables and functions that have strayed into the host module.
//!
//! `-Xclang -mlink-builtin-bitcode` reaches the host job too, and clang links the device library
//! in there as well. Its variables would pass for the host's own, and clash between files.

use crate::ir::target::{CONSTANT_SPACE, GLOBAL_SPACE};
use crate::ir::{calls, special_arrays};
use crate::job::Context;
use crate::llvm::Global;

/// Erases them. One that host code names becomes the declaration that it was in the source.
pub fn remove(cx: &Context) {
    let module = cx.module;
    if cx.job.host_language().is_none() || cx.job.linked_bitcode().next().is_none() {
        return;
    }
    let mut variables = module.definitions();
    variables.retain(|it| [GLOBAL_SPACE, CONSTANT_SPACE].contains(&it.address_space()));
    variables.retain(|it| !it.name_starts_with("llvm."));
    // A library's functions are compiled for a GPU. Those that host code does not call go too.
    let (mut functions, own): (Vec<_>, Vec<_>) =
        module.functions().into_iter().partition(is_for_gpu);
    let called = calls::with_callees(own);
    functions.retain(|it| !called.contains(it) || it.has_kernel_convention());
    special_arrays::release(module, &[&variables[..], &functions].concat());
    functions.iter().for_each(|it| it.delete_body());
    functions.into_iter().filter(|it| it.live_users().is_empty()).for_each(Global::erase);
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

/// Clang gives a library's function the host's processor, but leaves it its features.
fn is_for_gpu(function: &Global) -> bool {
    let features = function.string_attribute("target-features").unwrap_or_default().to_string();
    let is_a_gpus = |it: &str| ["+ptx", "+sm_", "+wavefrontsize"].iter().any(|s| it.starts_with(s));
    function.has_kernel_convention()
        || function.name_starts_with("__devshadow_")
        || features.split(',').any(is_a_gpus)
}
