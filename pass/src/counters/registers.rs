//! Keeping every launch possible that the plain build allows.
//!
//! A block's threads share 65,536 registers, so a kernel that grows may no longer take the blocks
//! that the program gives it. A launch bound makes `ptxas` keep it small enough. An AMD kernel
//! always has such a bound.

use std::collections::HashSet;

use devshadow_formats::manifest::Language;

use super::plan::Budget;
use super::pressure;
use crate::invocation::{Job, plain};
use crate::ir::{calls, images};
use crate::llvm::{Global, Module, Value};

const LARGEST_BLOCK: u32 = 1024;

/// Every GPU can have so many on a multiprocessor.
const MOST_BLOCKS: u32 = 16;

/// A kernel whose values fit in this many registers loses little by the largest block's bound, which
/// allows 64. For others it is worth compiling the plain build, to learn which block that allows.
const LIGHT: u64 = 40;

pub struct Registers {
    module: Module,
    language: Language,
    /// Under `-fgpu-rdc`, the functions that other units can call or replace, and their callers.
    /// `ptxas` compiles those on their own, and refuses a kernel whose bound one of them exceeds.
    unboundable: HashSet<Global>,
    keeps_blocks: bool,
}

impl Registers {
    pub fn of(module: Module, language: Language, job: &Job) -> Self {
        let is_open = language == Language::Cuda && job.is_relocatable() != Some(false);
        let open = if is_open { calls::open_to_other_units(module) } else { Vec::new() };
        Self { module, language, unboundable: calls::with_callers(open), keeps_blocks: false }
    }

    /// Also limits a kernel whose author has bounded only its threads. For code that would otherwise
    /// take so many registers that half as many blocks run at once.
    pub fn keeping_blocks(self) -> Self {
        Self { keeps_blocks: true, ..self }
    }

    pub fn budget(&self, function: Global) -> Budget {
        if self.unboundable.contains(&function) { Budget::SMALL } else { Budget::USUAL }
    }

    /// Bounds each kernel that can reach one of `added`, which we have added, unless its author has.
    pub fn bound_kernels(&self, job: &Job, added: impl IntoIterator<Item = Value>) {
        if self.language != Language::Cuda {
            return;
        }
        let mut kernels = images::kernels(self.module);
        let (counting, bounded) =
            (calls::with_callers(users_of(added)), self.module.bounded_kernels());
        let is_small = |threads: u64| self.keeps_blocks && threads <= (LARGEST_BLOCK / 2).into();
        let is_kernel: HashSet<_> = kernels.iter().copied().collect();
        let any_may_count =
            counting.iter().any(|it| !is_kernel.contains(it) && calls::is_called_indirectly(*it));
        kernels.retain(|kernel| {
            (any_may_count || counting.contains(kernel))
                && !(kernel.is_declaration()
                    || bounded.get(kernel).is_some_and(|it| !it.is_some_and(is_small))
                    || self.unboundable.contains(kernel))
        });
        let callees = self.module.functions().into_iter().filter(|it| !is_kernel.contains(it));
        let mut heavy =
            calls::with_callers(callees.filter(|&it| pressure::estimate(it) > LIGHT / 2));
        heavy.extend(kernels.iter().filter(|&&it| pressure::estimate(it) > LIGHT));
        let heavy = kernels.iter().filter(|it| heavy.contains(it)).map(|it| it.name());
        let measured = plain::registers(job, &Vec::from_iter(heavy));
        for kernel in kernels {
            let largest = measured.get(&kernel.name()).map(largest_block);
            match (bounded.get(&kernel), largest) {
                (Some(&Some(threads)), Some(largest)) => {
                    let warps = (threads as u32).div_ceil(32).max(1);
                    kernel.set_fewest_blocks((largest / 32 / warps).clamp(1, MOST_BLOCKS))
                }
                (Some(_), _) => {}
                (None, _) => kernel.set_most_threads(largest.unwrap_or(LARGEST_BLOCK)),
            }
        }
    }
}

/// Each quarter of a multiprocessor has 16,384 registers, which it gives to warps 256 at a time.
fn largest_block(&registers: &u32) -> u32 {
    let warps_in_a_quarter = 16384 / (32 * registers.max(1).next_multiple_of(8));
    (4 * 32 * warps_in_a_quarter).min(LARGEST_BLOCK)
}

/// The functions that name one of `values`, or a constant that holds its address.
fn users_of(values: impl IntoIterator<Item = Value>) -> HashSet<Global> {
    let (mut functions, mut seen, mut pending) =
        (HashSet::new(), HashSet::new(), Vec::from_iter(values));
    while let Some(value) = pending.pop() {
        if value.is_instruction() {
            functions.insert(value.block().function());
        } else if seen.insert(value) {
            pending.extend(value.users());
        }
    }
    functions
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_shrink_in_steps() {
        let blocks =
            [12, 64, 65, 72, 80, 81, 96, 128, 168, 169, 255].map(|it| super::largest_block(&it));
        assert_eq!(blocks, [1024, 1024, 896, 896, 768, 640, 640, 512, 384, 256, 256]);
    }
}
