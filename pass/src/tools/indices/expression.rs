//! The sums and products that lead to a 32-bit value, and what they come to in 64 bits.

use std::collections::HashMap;

use crate::ir::arithmetic::arithmetic;
use crate::llvm::Comparison::LLVMIntSLT;
use crate::llvm::{Builder, Value};

/// Deeper terms are taken as they are.
const DEEPEST: u32 = 12;

/// An odd factor above this is a hash's or a random generator's, and so is any such term.
const LARGEST_PLAIN_CONSTANT: u64 = 1 << 16;

/// Parts of the names of the functions that give a thread's or a block's index.
const LAUNCH_INDICES: [&str; 11] = [
    "threadIdx",
    "blockIdx",
    "sreg.tid",
    "sreg.ctaid",
    "workitem.id",
    "workgroup.id",
    "__hip_get_thread_idx",
    "__hip_get_block_idx",
    "__HIP_ThreadIdx",
    "__HIP_BlockIdx",
    "thread_rank",
];

#[derive(Default)]
pub struct Expression {
    /// Each value, after those that it is computed from.
    terms: Vec<(Value, Term)>,
    pub has_launch_index: bool,
    /// Signed overflow alone is UBSan's to report.
    may_wrap: bool,
    is_hash: bool,
}

#[derive(Clone, Copy)]
enum Term {
    Given,
    Operation(&'static str, [Value; 2]),
    /// The low half of this.
    Narrowed(Value),
}

impl Expression {
    /// Nothing unless `value` may have wrapped without meaning to.
    pub fn of(value: Value) -> Option<Self> {
        let mut expression = Self::default();
        (value.ty().bits() == 32 && value.is_instruction()).then(|| expression.add(value, 0));
        (expression.may_wrap && !expression.is_hash).then_some(expression)
    }

    fn add(&mut self, value: Value, depth: u32) {
        if self.terms.iter().any(|it| it.0 == value) {
            return;
        }
        let term = match (arithmetic(value).filter(|_| depth < DEEPEST), value.opcode()) {
            (Some((operation, operands)), opcode) => {
                let is_checked =
                    |it: Value| it.callee().is_some_and(|it| it.name_starts_with("llvm.s"));
                let is_signed = value.has_no_signed_wrap()
                    || opcode == "extractvalue" && is_checked(value.operands()[0]);
                self.may_wrap |= !is_signed;
                operands.into_iter().for_each(|it| self.add(it, depth + 1));
                Term::Operation(operation, operands)
            }
            // The low half of a word that was loaded or shifted is meant.
            (None, "trunc")
                if value.operands()[0].ty().bits() == 64
                    && arithmetic(value.operands()[0]).is_some() =>
            {
                self.may_wrap = true;
                self.look_into(value.operands()[0], depth);
                Term::Narrowed(value.operands()[0])
            }
            _ => {
                self.note_leaf(value);
                Term::Given
            }
        };
        self.terms.push((value, term));
    }

    /// Notes what arithmetic in 64 bits is made of.
    fn look_into(&mut self, value: Value, depth: u32) {
        let widened = ["sext", "zext"].contains(&value.opcode()).then(|| value.operands());
        match arithmetic(value).map(|it| it.1.to_vec()).or(widened).filter(|_| depth < DEEPEST) {
            Some(operands) => operands.into_iter().for_each(|it| self.look_into(it, depth + 1)),
            None => self.note_leaf(value),
        }
    }

    fn note_leaf(&mut self, value: Value) {
        let name = value.callee().map(|it| it.name().to_string()).unwrap_or_default();
        self.has_launch_index |= LAUNCH_INDICES.iter().any(|it| name.contains(it));
        let magnitude = value.as_signed().map_or(0, i64::unsigned_abs);
        self.is_hash |=
            magnitude > LARGEST_PLAIN_CONSTANT && magnitude % 2 == 1 || value.opcode() == "xor";
    }

    /// The value in 64 bits, and whether that is in doubt: IR does not say whether a given value with
    /// its top bit set is negative or large. `known` is one whose meaning the caller knows.
    pub fn evaluate(&self, at: &Builder, known: Option<(Value, Value)>) -> (Value, Value) {
        let (word, mut exact) = (at.module().int(64), HashMap::<Value, Value>::from_iter(known));
        let (mut signs, mut last) = (at.module().i32(0), word.zero());
        for &(value, term) in &self.terms {
            last = match term {
                _ if exact.contains_key(&value) => continue,
                Term::Given => {
                    if value.as_integer().is_none() {
                        signs = at.or(value, signs);
                    }
                    at.resize_signed(value, word)
                }
                Term::Narrowed(wide) => wide,
                Term::Operation(operation, [left, right]) => {
                    at.apply(operation, exact[&left], exact[&right])
                }
            };
            exact.insert(value, last);
        }
        (last, at.compare(signs, LLVMIntSLT, signs.ty().zero()))
    }
}
