//! Keeping warp-level instructions out of code on which they crash `ptxas`.
//!
//! From sm_70 on, `ptxas` 12.6 dies on some unoptimised programs that have both recursion and an
//! instruction such as `shfl.sync` or `redux.sync`. There each thread counts and appends alone.

use super::target::sm_number;
use super::{calls, graph};
use crate::llvm::{Global, Module};

const BARRED: &str = "devshadow-no-warp-sync";

/// For a CUDA module that will not be optimised.
pub fn bar_if_recursive(module: Module) {
    let functions = module.functions();
    if !graph::cycles(functions.iter().map(|&it| (it, calls::callees(it).collect()))).is_empty() {
        let affected = functions.iter().filter(|&&it| sm_number(it) >= 70);
        affected.for_each(|it| it.set_string_attribute(BARRED, ""));
    }
}

pub fn is_barred(function: Global) -> bool {
    function.string_attribute(BARRED).is_some()
}

pub fn forget(module: Module) {
    let barred = module.functions().into_iter().filter(|&it| is_barred(it));
    barred.for_each(|it| it.remove_string_attribute(BARRED));
}
