//! A check while it is optimised: `void (i1 suspect, i1 failed, i32 site, iN operands…)`.

use std::collections::HashSet;

use crate::device::placeholder::{Effect, Placeholder};
use crate::llvm::Comparison::LLVMIntEQ;
use crate::llvm::{Builder, Global, Value};

pub const CHECK: Placeholder = Placeholder { prefix: "__devshadow_check", effect: Effect::MayStop };

pub struct Check {
    pub call: Value,
    /// Holds whenever `failed` does, and may be cheaper.
    pub suspect: Value,
    pub failed: Value,
    pub site: usize,
    /// Integers of up to 64 bits.
    pub operands: Vec<Value>,
}

impl Check {
    pub fn add_before(
        place: Value,
        [suspect, failed]: [Value; 2],
        site: usize,
        operands: &[Value],
    ) {
        let module = place.block().function().module();
        let arguments = [&[suspect, failed, module.i32(site as u64)], operands].concat();
        CHECK.insert(&Builder::before(place), module.void(), &arguments);
    }

    pub fn of(call: Value) -> Option<Self> {
        let [suspect, failed, site, ref operands @ ..] = CHECK.arguments(call)?[..] else {
            return None;
        };
        let site = site.as_integer().expect("`nomerge` keeps it constant") as usize;
        Some(Self { call, suspect, failed, site, operands: operands.to_vec() })
    }

    /// A condition is poison only after an earlier check has failed.
    fn cannot_fail(&self) -> bool {
        [self.suspect, self.failed].iter().any(|it| it.is_zero() || it.is_undef())
    }
}

/// Deletes the checks that cannot fail. Returns whether there was any.
pub fn erase_needless(function: Global) -> bool {
    let needless =
        Vec::from_iter(function.instructions().filter_map(Check::of).filter(Check::cannot_fail));
    needless.iter().for_each(|check| check.call.erase_with_dead_operands());
    !needless.is_empty()
}

/// The conditions that `suspects` are the `or` of, less those that cannot hold.
pub fn parts(suspects: impl DoubleEndedIterator<Item = Value>) -> Vec<Value> {
    let (mut parts, mut seen, mut pending) =
        (Vec::new(), HashSet::new(), Vec::from_iter(suspects.rev()));
    while let Some(part) = pending.pop() {
        match part.operands()[..] {
            _ if !seen.insert(part) => {}
            [left, right] if part.opcode() == "or" => pending.extend([right, left]),
            // LLVM does not know this of shared memory.
            [pointer, null]
                if part.comparison() == Some(LLVMIntEQ)
                    && null.is_zero()
                    && pointer.has_known_object() => {}
            _ => parts.push(part),
        }
    }
    parts
}
