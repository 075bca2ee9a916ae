//! Where look-ups cost least.

use std::collections::HashSet;

use crate::ir::motion::move_up;
use crate::llvm::{Global, Value};

/// How many reads of a page's entry overlap. Each takes four registers.
const MOST_TOGETHER: usize = 4;

/// `lookups` are the calls of `find.ll`, and `own` the instructions that are none of ours.
pub fn improve(function: Global, own: &HashSet<Value>, lookups: &[Value]) {
    let reads = HashSet::<_>::from_iter(lookups.iter().map(|it| it.operands()[1]));
    let lookups = HashSet::<_>::from_iter(lookups.iter().copied());
    // Bounds take registers, so they are found only when they are needed.
    let is_movable = |it: &Value| {
        let is_arithmetic = !own.contains(it) && it.is_speculatable() && it.opcode() != "load";
        is_arithmetic || lookups.contains(it) || reads.contains(it)
    };
    function.sink(&Vec::from_iter(function.instructions().filter(is_movable)));

    // A look-up branches, which would keep the next one's read from starting.
    for block in function.blocks() {
        let (mut first, mut later, mut count) = (None, HashSet::new(), 0);
        for instruction in block.instructions() {
            if let Some(place) = first.filter(|_| reads.contains(&instruction)) {
                count += 1;
                first = first
                    .filter(|_| count < MOST_TOGETHER && move_up(instruction, place, &mut later));
                continue;
            } else if first.is_none() && lookups.contains(&instruction) {
                (first, later, count) = (Some(instruction), HashSet::new(), 0);
            }
            later.insert(instruction);
        }
    }
}
