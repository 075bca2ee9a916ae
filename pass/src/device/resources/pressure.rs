//! A guess at how many registers a function needs. A wrong one costs time, and nothing else.

use std::collections::HashMap;

use crate::llvm::{Global, Value};

/// The most words in use at once, if each value lives from its first mention to its last.
pub fn estimate(function: Global) -> u64 {
    let (module, instructions) = (function.module(), Vec::from_iter(function.instructions()));
    let places: HashMap<Value, usize> = instructions.iter().copied().zip(0..).collect();
    let mut changes = vec![0_i64; instructions.len()];
    for (place, instruction) in instructions.iter().enumerate().filter(|it| it.1.ty().is_sized()) {
        let words = match module.size_of(instruction.ty()) {
            // Conditions have registers of their own kind.
            ..=1 => 0,
            bytes => bytes.div_ceil(4) as i64,
        };
        let mentions =
            instruction.users().into_iter().filter_map(|user| places.get(&user).copied());
        let (first, last) =
            mentions.fold((place, place), |(low, high), at| (low.min(at), high.max(at)));
        changes[first] += words;
        changes[last] -= words;
    }
    let in_use = changes.iter().scan(0, |words, change| {
        *words += change;
        Some(*words as u64)
    });
    in_use.max().unwrap_or(0)
}
