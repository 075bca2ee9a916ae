//! Integer arithmetic, however it is spelled.

use crate::llvm::Comparison::{self, *};
use crate::llvm::Value;

/// What `value` is the `add`, `sub` or `mul` of.
pub fn arithmetic(value: Value) -> Option<(&'static str, [Value; 2])> {
    match (value.opcode(), &value.operands()[..]) {
        (operation @ ("add" | "sub" | "mul"), &[left, right]) => Some((operation, [left, right])),
        ("or", &[left, right]) if value.is_disjoint() => Some(("add", [left, right])),
        ("shl", &[left, right]) => {
            let bits = right.as_integer().filter(|&it| it + 1 < value.ty().bits().into())?;
            Some(("mul", [left, value.ty().constant(1 << bits)]))
        }
        _ => checked_arithmetic(value).map(|(_, operation, terms)| (operation, terms)),
    }
}

/// The same for either result of `llvm.sadd.with.overflow` and its like, after its `s` or `u`.
pub fn checked_arithmetic(value: Value) -> Option<(&'static str, &'static str, [Value; 2])> {
    let call = (value.opcode() == "extractvalue").then(|| value.operands()[0])?;
    let (callee, [left, right, _]) = (call.callee()?, call.operands().try_into().ok()?);
    let mut forms =
        ["s", "u"].into_iter().flat_map(|sign| ["add", "sub", "mul"].map(|it| (sign, it)));
    let is_called = |(sign, operation): &_| {
        callee.name_starts_with(&format!("llvm.{sign}{operation}.with.overflow."))
    };
    forms.find(is_called).map(|(sign, operation)| (sign, operation, [left, right]))
}

pub fn is_signed(comparison: Comparison) -> bool {
    matches!(comparison, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE)
}
