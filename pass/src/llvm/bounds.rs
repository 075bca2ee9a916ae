//! Launch bounds and limits on registers.
//!
//! Before LLVM 21 a bound is an annotation. NVPTX remembers a function's annotations by its
//! address, from the first pass that asks and even after the function is freed. So a kernel gets
//! a new bound only by moving to an address that no function has had.

use std::collections::{HashMap, HashSet};

use llvm_sys::prelude::LLVMValueRef;

use super::{Global, Module, Type, ffi, version};

/// Its names as an attribute and as an annotation.
type Bound = (&'static str, &'static str);

const MOST_THREADS: Bound = ("nvvm.maxntid", "maxntidx");
const FEWEST_BLOCKS: Bound = ("nvvm.minctasm", "minctasm");
const MOST_REGISTERS: Bound = ("nvvm.maxnreg", "maxnreg");
const FEWEST_WAVES: &str = "amdgpu-waves-per-eu";
const OTHER_ATTRIBUTES: [&str; 3] = [FEWEST_BLOCKS.0, MOST_REGISTERS.0, "nvvm.reqntid"];
const OTHER_ANNOTATIONS: [&str; 5] =
    [FEWEST_BLOCKS.1, MOST_REGISTERS.1, "reqntidx", "reqntidy", "reqntidz"];

/// Marks a kernel that has yet to move.
const UNSETTLED: &str = "devshadow-bound";

impl Global {
    /// Promises that no block of this kernel has more threads. [`Spares::settle_bounds`] must follow.
    pub fn set_most_threads(self, threads: u32) {
        self.set_bound(MOST_THREADS, threads);
    }

    /// Asks that so many blocks of the largest size fit on a multiprocessor.
    /// [`Spares::settle_bounds`] must follow.
    pub fn set_fewest_blocks(self, blocks: u32) {
        self.set_bound(FEWEST_BLOCKS, blocks);
    }

    /// [`Spares::settle_bounds`] must follow.
    pub fn set_most_registers(self, registers: u32) {
        self.set_bound(MOST_REGISTERS, registers);
    }

    /// Asks that so many wavefronts of this AMD kernel fit in a SIMD unit. The author's most stays.
    pub fn set_fewest_waves(self, waves: u32) {
        let own = self.string_attribute(FEWEST_WAVES).unwrap_or_default().to_string();
        let most = own.split_once(',').map_or(String::new(), |(_, most)| format!(",{most}"));
        self.set_string_attribute(FEWEST_WAVES, &format!("{waves}{most}"));
    }

    fn set_bound(self, (mut attribute, annotation): Bound, value: u32) {
        if !version::LAUNCH_BOUNDS_ARE_ATTRIBUTES {
            self.module().annotate_for_nvptx(self, annotation, value);
            attribute = UNSETTLED;
        }
        self.set_string_attribute(attribute, &value.to_string());
    }
}

impl Module {
    pub fn kernels_with_most_registers(self) -> HashSet<Global> {
        let has_attribute = |it: &Global| it.string_attribute(MOST_REGISTERS.0).is_some();
        let by_attribute = self.functions().into_iter().filter(has_attribute);
        by_attribute.chain(self.annotated_for_nvptx(MOST_REGISTERS.1)).collect()
    }

    /// The kernels that state their largest block, each with its threads if that is one number.
    pub fn largest_blocks(self) -> HashMap<Global, Option<u64>> {
        let by_attribute = self.functions().into_iter().filter_map(|kernel| {
            Some((kernel, kernel.string_attribute(MOST_THREADS.0)?.to_string().parse().ok()))
        });
        let in_rows = ["maxntidy", "maxntidz"].iter().flat_map(|key| self.annotated_for_nvptx(key));
        let by_annotation =
            self.nvptx_annotations(MOST_THREADS.1).into_iter().chain(in_rows.map(|it| (it, None)));
        by_annotation.chain(by_attribute).collect()
    }

    /// The kernels that have a bound, each with its most threads if it has no other.
    pub fn bounded_kernels(self) -> HashMap<Global, Option<u64>> {
        let has_other =
            |it: &Global| OTHER_ATTRIBUTES.iter().any(|key| it.string_attribute(key).is_some());
        let others = OTHER_ANNOTATIONS.iter().flat_map(|key| self.annotated_for_nvptx(key));
        let mut bounded = self.largest_blocks();
        bounded.extend(
            others.chain(self.functions().into_iter().filter(has_other)).map(|it| (it, None)),
        );
        bounded
    }
}

/// Blank functions for kernels to move to, by their type.
pub struct Spares(HashMap<Type, Vec<LLVMValueRef>>);

impl Spares {
    /// Must come before the first pass, while no address is remembered.
    pub fn reserve(module: Module, kernels: impl FnOnce() -> Vec<Global>) -> Self {
        /// For the kernels that only limit other functions' registers: one for each limit.
        const WITHOUT_PARAMETERS: usize = 5;
        let mut spares = HashMap::<_, Vec<_>>::new();
        if !version::LAUNCH_BOUNDS_ARE_ATTRIBUTES {
            let ours = [module.void().function(&[]); WITHOUT_PARAMETERS];
            for ty in kernels().into_iter().map(Global::value_type).chain(ours) {
                spares.entry(ty).or_default().push(unsafe { ffi::devshadow_blank_function(ty.0) });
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
        let is_bounded = |function: &Global| function.string_attribute(UNSETTLED).is_some();
        for kernel in module.functions().into_iter().filter(is_bounded) {
            kernel.remove_string_attribute(UNSETTLED);
            if let Some(spare) = self.0.get_mut(&kernel.value_type()).and_then(Vec::pop) {
                unsafe { ffi::devshadow_move_function(kernel.function(), spare) }
            }
        }
    }
}
