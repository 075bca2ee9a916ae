//! Stack slots. Until it optimises, clang keeps each variable in one, which hides where its value comes from.

use crate::llvm::{Global, Value};

/// Replaces with values the slots that have a load which `is_wanted`.
pub fn promote(function: Global, is_wanted: impl Fn(Value) -> bool) {
    let is_loaded =
        |slot: &Value| slot.users().into_iter().any(|it| it.opcode() == "load" && is_wanted(it));
    for cast in function.blocks()[0].instructions() {
        // On an AMD GPU each slot is used through a generic address.
        if cast.opcode() == "addrspacecast" && cast.operands()[0].opcode() == "alloca" {
            for user in cast.users() {
                match (user.opcode(), &user.operands()[..]) {
                    ("load", _) => user.set_operand(0, cast.operands()[0]),
                    ("store", &[_, to]) if to == cast => user.set_operand(1, cast.operands()[0]),
                    _ => {}
                }
            }
            if cast.users().is_empty() {
                cast.erase_instruction();
            }
        }
    }
    let mut slots = function.blocks()[0].instructions();
    slots.retain(|it| it.is_promotable() && is_loaded(it));
    Value::promote(&slots);
}
