//! Where a 32-bit value is used as a number: it is widened, or it is a loop's index.

use std::collections::HashSet;

use super::expression::Expression;
use crate::ir::arithmetic::{arithmetic, is_signed};
use crate::llvm::Comparison::{LLVMIntEQ, LLVMIntNE};
use crate::llvm::{Global, Value};

/// How many steps are followed from a widened value to an address.
const FURTHEST: u32 = 6;

pub struct Use {
    pub value: Value,
    /// The check goes before this.
    pub place: Value,
    pub is_signed: bool,
    /// For the next value of a loop's index, that index.
    pub counter: Option<Value>,
    is_index: bool,
    /// Memory is accessed at that index, whatever its value.
    pub is_accessed: bool,
}

impl Use {
    /// A number that is only widened may be any data, unless it counts threads.
    pub fn concerns(&self, expression: &Expression) -> bool {
        self.is_index || expression.has_launch_index
    }
}

pub fn of(function: Global) -> Vec<Use> {
    let mut all = Vec::new();
    for it in function
        .instructions()
        .filter(|it| ["sext", "zext"].contains(&it.opcode()) && it.ty().bits() == 64)
    {
        let addresses = addresses(it);
        let accesses = |address: &Value| {
            let pointer = |user: Value| match user.opcode() {
                "load" | "atomicrmw" => Some(user.operands()[0]),
                "store" => Some(user.operands()[1]),
                _ => None,
            };
            address.users().into_iter().any(|user| pointer(user) == Some(*address))
        };
        all.push(Use {
            value: it.operands()[0],
            place: it,
            is_signed: it.opcode() == "sext",
            counter: None,
            is_index: !addresses.is_empty(),
            is_accessed: it.users().iter().filter(|it| addresses.contains(it)).any(accesses),
        });
    }
    for it in function.loops() {
        let inside = HashSet::<_>::from_iter(it.blocks.iter().copied());
        let leaves = |user: &Value| {
            user.opcode() == "br" && user.block().successors().iter().any(|to| !inside.contains(to))
        };
        for counter in it.blocks[0].instructions().into_iter().take_while(|it| it.opcode() == "phi")
        {
            let mut tests = counter
                .users()
                .into_iter()
                .filter(|test| test.block() == it.blocks[0] || test.users().iter().any(leaves));
            let order =
                |test: Value| test.comparison().filter(|it| ![LLVMIntEQ, LLVMIntNE].contains(it));
            let Some(comparison) = tests.find_map(order) else { continue };
            for (index, value) in counter.operands().into_iter().enumerate() {
                let from = counter.incoming_block(index).expect("it is a phi");
                // Elsewhere the value may be one with which the loop is left.
                all.extend((from.successors().len() == 1).then(|| Use {
                    value,
                    place: from.terminator(),
                    is_signed: is_signed(comparison),
                    counter: (from == it.latch).then_some(counter),
                    is_index: true,
                    is_accessed: false,
                }));
            }
        }
    }
    all
}

/// The addresses that `value` is a term of.
fn addresses(value: Value) -> Vec<Value> {
    let (mut found, mut seen, mut terms) = (Vec::new(), HashSet::new(), vec![value]);
    for _ in 0..FURTHEST {
        let users =
            Vec::from_iter(terms.drain(..).flat_map(Value::users).filter(|&it| seen.insert(it)));
        for user in users {
            let is_checked =
                user.callee().is_some_and(|it| it.name().to_string().contains(".with.overflow."));
            if user.opcode() == "getelementptr" {
                found.push(user);
            } else if is_checked || arithmetic(user).is_some() {
                terms.push(user);
            }
        }
    }
    found
}
