//! Launch bounds for CUDA kernels.
//!
//! Before LLVM 21 a bound is an annotation. NVPTX remembers a function's annotations by its
//! address, from the first pass that asks and even after the function is freed. So a kernel gets
//! a new bound only by moving to an address that no function has had.

use std::collections::HashMap;
use std::ffi::{CStr, CString};

use llvm_sys::core::LLVMAddTargetDependentFunctionAttr;
use llvm_sys::prelude::LLVMValueRef;

use super::{Global, Module, Type, ffi, version};

const BOUND: &CStr = c"nvvm.maxntid";

impl Global {
    /// Promises that no block of this kernel has more threads. [`Spares::settle_bounds`] must follow.
    pub fn set_most_threads(self, threads: u32) {
        if !version::LAUNCH_BOUNDS_ARE_ATTRIBUTES {
            self.module().annotate_for_nvptx(self, "maxntidx", threads);
        }
        let value = CString::new(threads.to_string()).expect("it is a number");
        unsafe {
            LLVMAddTargetDependentFunctionAttr(self.function(), BOUND.as_ptr(), value.as_ptr())
        }
    }
}

/// Blank functions for kernels to move to, by their type.
pub struct Spares(HashMap<Type, Vec<LLVMValueRef>>);

impl Spares {
    /// Must come before the first pass, while no address is remembered.
    pub fn reserve(kernels: impl FnOnce() -> Vec<Global>) -> Self {
        let mut spares = HashMap::<_, Vec<_>>::new();
        if !version::LAUNCH_BOUNDS_ARE_ATTRIBUTES {
            for kernel in kernels() {
                let blank = unsafe { ffi::devshadow_blank_function(kernel.function()) };
                spares.entry(kernel.value_type()).or_default().push(blank);
            }
        }
        Self(spares)
    }

    /// Makes NVPTX see the new bounds. It ends those kernels' handles. A kernel that a pass has
    /// added may find no spare, and stays where it is.
    pub fn settle_bounds(&mut self, module: Module) {
        if version::LAUNCH_BOUNDS_ARE_ATTRIBUTES {
            return;
        }
        let key = BOUND.to_string_lossy();
        let is_bounded = |function: &Global| function.string_attribute(&key).is_some();
        for kernel in module.functions().into_iter().filter(is_bounded) {
            kernel.remove_string_attribute(&key);
            if let Some(spare) = self.0.get_mut(&kernel.value_type()).and_then(Vec::pop) {
                unsafe { ffi::devshadow_move_function(kernel.function(), spare) }
            }
        }
    }
}
