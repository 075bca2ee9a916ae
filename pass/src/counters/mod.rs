//! Exact counting at close to full speed.
//!
//! One atomic add for each hit makes every warp of the GPU queue on one word.
//! Here a thread sums its hits in a register, and a warp adds up its threads'
//! sums, once, at the first point that they cannot come back from.
//!
//! [`flow`] analyses a function, [`plan`] decides over plain data, [`emit`] writes the IR.

mod emit;
mod exits;
mod flow;
mod plan;
mod warp;

use std::collections::HashMap;

use devshadow_formats::manifest::Language;

pub use self::emit::{Hit, Planned};
pub use self::exits::Exits;
pub use self::plan::Group;
use crate::llvm::{Global, Module, Shape, Value};

/// Batches the adds to variables marked `"counter"`.
///
/// Only an add of 64 bits to a fixed place, whose result is not used, can wait; others stay as they are.
pub fn batch_atomic_adds(module: Module, language: Language, counters: &[Global]) {
    if counters.is_empty() {
        return;
    }
    let counters: std::collections::HashSet<Value> =
        counters.iter().map(|counter| **counter).collect();
    let exits = Exits::of(module);
    let mut addresses = Vec::new();
    let mut numbers = HashMap::new();
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let as_hit = |instruction: Value| {
            let [pointer, step] = instruction.is_atomic_add().then(|| instruction.operands())?[..]
            else {
                return None;
            };
            let (base, offset) = module.base_and_offset(pointer);
            let is_wide = matches!(step.ty().shape(), Shape::Integer { bits: 64 });
            (is_wide && counters.contains(&base) && instruction.users().is_empty()).then(|| {
                let counter = *numbers.entry((base, offset)).or_insert_with(|| {
                    addresses.push(module.offset(base, offset as u64));
                    addresses.len() as u32 - 1
                });
                Hit { counter, step }
            })
        };
        if let Some(planned) = Planned::new(function, &exits, false, as_hit) {
            planned.emit(language, |_, group| addresses[group.counters[0].0 as usize]);
        }
    }
}
