//! Batching the atomic adds to a user's own counters.
//!
//! A batched add reaches memory at another time than it was written, so only a counter that no
//! device code can observe is batched.

use std::collections::{HashMap, HashSet};

use devshadow_formats::manifest::Language;

use super::{Budgets, Destination, Group, Hit, Planned, Sharing, Stops};
use crate::ir::images;
use crate::llvm::{Global, Module, Shape, Value};

/// Whether the module does nothing with it but add to it, without looking at the sum.
pub fn is_only_added_to(counter: Global) -> bool {
    let mut pending = vec![(*counter, counter.live_users())];
    let mut seen = HashSet::new();
    while let Some((address, users)) = pending.pop() {
        for user in users {
            match user.opcode() {
                "getelementptr" | "addrspacecast" | "bitcast" | "select" | "phi" => {
                    pending.extend(seen.insert(user).then(|| (user, user.users())));
                }
                _ if is_blind_add(user) && user.operands()[0] == address => {}
                _ => return false,
            }
        }
    }
    true
}

fn is_blind_add(instruction: Value) -> bool {
    instruction.is_atomic_add() && instruction.users().is_empty()
}

/// Takes counters that are [only added to](is_only_added_to). Adds of 64 bits to a fixed place
/// are batched, and others stay as they are. Returns the counters that had such an add.
pub fn batch(
    module: Module,
    language: Language,
    budgets: &Budgets,
    counters: &[Global],
) -> HashSet<Value> {
    let counters: HashSet<Value> = counters.iter().map(|counter| **counter).collect();
    let stops = Stops::at_exits_and_barriers(module);
    let kernels = images::kernel_set(module);
    let mut addresses = Vec::new();
    let mut numbers = HashMap::new();
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let as_hit = |instruction: Value| {
            let [pointer, step] = is_blind_add(instruction).then(|| instruction.operands())?[..]
            else {
                return None;
            };
            let (base, offset) = module.base_and_offset(pointer);
            let is_wide = matches!(step.ty().shape(), Shape::Integer { bits: 64 });
            (is_wide && counters.contains(&base)).then(|| {
                let counter = *numbers.entry((base, offset)).or_insert_with(|| {
                    addresses.push(module.offset(base, offset as u64));
                    addresses.len() as u32 - 1
                });
                Hit { counter, step, may_be_derived: true }
            })
        };
        let budget = budgets.get(function);
        if let Some(planned) = Planned::new(function, &stops, Sharing::None, budget, as_hit) {
            // A device function's caller may wait at a barrier next.
            let unhurried = kernels.contains(&function).then(|| planned.nodes_past_stops(&stops));
            planned.emit(language, &unhurried.unwrap_or_default(), |row| {
                let place = |group: &Group| addresses[group.counters[0].0 as usize];
                Destination::Places(row.iter().map(place).collect())
            });
        }
    }
    numbers.into_keys().map(|(counter, _)| counter).collect()
}
