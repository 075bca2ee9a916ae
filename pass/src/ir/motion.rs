//! Moving instructions within a block.

use std::collections::HashSet;

use crate::llvm::Value;

/// Moves `instruction` before `place`, with what it needs from `later`, which are those in between.
/// Returns false if that cannot move.
pub fn move_up(instruction: Value, place: Value, later: &mut HashSet<Value>) -> bool {
    let (mut order, mut seen, mut pending) =
        (Vec::new(), HashSet::new(), vec![(instruction, false)]);
    while let Some((value, has_operands)) = pending.pop() {
        if has_operands {
            order.push(value);
        } else if value != instruction && !(value.is_speculatable() && value.opcode() != "load") {
            return false;
        } else if seen.insert(value) {
            pending.push((value, true));
            let needed = value.operands().into_iter().filter(|it| later.contains(it));
            pending.extend(needed.map(|it| (it, false)));
        }
    }
    for value in order {
        later.remove(&value);
        value.move_before(place);
    }
    true
}
