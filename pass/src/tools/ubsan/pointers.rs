//! Cheaper tests of pointers.
//!
//! Clang's check for overflow does arithmetic on the address. That takes a dozen instructions, and keeps a local
//! array out of registers. But a small step from a base that is far from zero cannot overflow. The
//! step's size is mostly known from the index's type, and the base does not change in a loop.

use crate::device::placeholder::{Effect, Placeholder};
use crate::llvm::{Builder, Comparison, Module, Value};

/// `i1 (ptr)`: whether the address may be within [`FAR`] of zero.
const IS_NEAR: Placeholder =
    Placeholder { prefix: "__devshadow_is_near_null", effect: Effect::None };

/// More than a 32-bit index gives with elements of 256 bytes, and less than a GPU's usual addresses.
const FAR: u64 = 1 << 40;

/// A condition that holds whenever `valid` does not. Nothing if the check has an unknown form.
pub fn suspicion(
    at: &Builder,
    module: Module,
    valid: Value,
    [base, result]: [Value; 2],
) -> Option<Value> {
    let pointer = (base.opcode() == "ptrtoint").then(|| base.operands()[0])?;
    let offset = match result.operands()[..] {
        [first, offset] if result.opcode() == "add" && first == base => offset,
        _ => return None,
    };
    let (mut overflows, mut may_rise, mut may_fall, mut pending) =
        (Vec::new(), false, false, vec![valid]);
    while let Some(part) = pending.pop() {
        match (part.opcode(), part.comparison()) {
            ("extractvalue", _) => overflows.push(part),
            (_, Some(Comparison::LLVMIntUGE)) => may_rise = true,
            (_, Some(Comparison::LLVMIntULT | Comparison::LLVMIntULE)) => may_fall = true,
            _ if part.is_instruction() => {
                pending.extend(part.operands().into_iter().filter(|it| it.ty().bits() == 1))
            }
            _ => {}
        }
    }
    let (lowest, count) = match (may_fall, may_rise) {
        (true, true) => (FAR, 2 * FAR),
        (true, false) => (FAR, FAR + 1),
        (false, true) => (0, FAR),
        (false, false) => return None,
    };
    let is_large =
        at.compare(at.add(offset, module.i64(lowest)), Comparison::LLVMIntUGE, module.i64(count));
    let is_near = IS_NEAR.insert(at, module.int(1), &[at.cast_pointer(pointer, module.ptr())]);
    Some(overflows.into_iter().fold(at.or(is_near, is_large), |any, one| at.or(any, one)))
}

/// No variable is near null. Returns whether `instruction` asked that of one.
pub fn settle_if_known(instruction: Value) -> bool {
    let is_known =
        IS_NEAR.is_called_by(instruction) && instruction.operands()[0].has_known_object();
    if is_known {
        instruction.replace_uses_with(instruction.ty().zero());
        instruction.erase_instruction();
    }
    is_known
}

/// `&a[i]` is as well aligned as `a`, which is the same for each `i`. Returns whether code changed.
pub fn test_alignment_of_base(instruction: Value) -> bool {
    let simplify = || {
        let [address, mask] = (instruction.opcode() == "and").then(|| instruction.operands())?[..]
        else {
            return None;
        };
        let bytes = mask.as_integer()?.checked_add(1).filter(|it| it.is_power_of_two())?;
        let pointer = (address.opcode() == "ptrtoint").then(|| address.operands()[0])?;
        let (at, module) = (Builder::before(instruction), instruction.block().function().module());
        let simpler = match pointer.aligned_base(module, bytes) {
            Some(base) if base == pointer => return None,
            Some(base) => at.resize(at.address_as_number(base), address.ty()),
            None => address.ty().zero(),
        };
        instruction.set_operand(0, simpler);
        Some(())
    };
    simplify().is_some()
}

pub fn lower(module: Module) {
    for call in IS_NEAR.calls(module) {
        // Signed, so that the top of the address space counts too. Only the high half need be read.
        let at = Builder::before(call);
        let high = at.shift_right(at.address_as_number(call.operands()[0]), module.i64(32));
        let limit = module.i32((FAR >> 32) + 1);
        call.replace_uses_with(at.compare(
            at.resize(high, module.int(32)),
            Comparison::LLVMIntSLT,
            limit,
        ));
        call.erase_instruction();
    }
    IS_NEAR.erase_declarations(module);
}
