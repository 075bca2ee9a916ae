//! Who calls whom.

use std::collections::HashSet;

use crate::llvm::{Global, Value};

/// These functions, and all that lead to one of them by direct calls.
pub fn with_callers(functions: impl IntoIterator<Item = Global>) -> HashSet<Global> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(functions));
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(function.calls().into_iter().map(|call| call.block().function()));
        }
    }
    found
}

pub fn is_indirect(instruction: Value) -> bool {
    instruction.callee().is_some_and(|it| it.as_global().is_none())
        && instruction.assembly_text().is_none()
}
