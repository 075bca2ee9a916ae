//! The sums and products that lead to a 32-bit value, and what they come to in 64 bits.

use std::collections::HashMap;

use crate::ir::arithmetic::{arithmetic, checked_arithmetic};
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

pub struct Expression {
    root: Value,
    terms: HashMap<Value, Term>,
    pub has_launch_index: bool,
    is_hash: bool,
}

#[derive(Clone, Copy)]
enum Term {
    /// IR does not say whether such a value with its top bit set is negative or large.
    Given,
    /// A constant, or signed arithmetic, whose overflow is UBSan's to report.
    Signed,
    Operation(&'static str, [Value; 2]),
    /// The low half of this.
    Narrowed(Value),
}

impl Expression {
    /// Nothing unless `value` may have wrapped without meaning to.
    pub fn of(value: Value) -> Option<Self> {
        let mut it =
            Self { root: value, terms: HashMap::new(), has_launch_index: false, is_hash: false };
        (value.ty().bits() == 32 && it.add(value, 0) && !it.is_hash).then_some(it)
    }

    /// Returns whether it may have wrapped.
    fn add(&mut self, value: Value, depth: u32) -> bool {
        let term = self.terms.get(&value).copied().unwrap_or_else(|| self.new_term(value, depth));
        matches!(self.terms.entry(value).or_insert(term), Term::Operation(..) | Term::Narrowed(_))
    }

    fn new_term(&mut self, value: Value, depth: u32) -> Term {
        match (arithmetic(value).filter(|_| depth < DEEPEST), value.opcode(), &value.operands()[..])
        {
            (Some((operation, operands)), ..) => {
                let is_signed = value.has_no_signed_wrap()
                    || checked_arithmetic(value).is_some_and(|it| it.0 == "s");
                match operands.map(|it| self.add(it, depth + 1)) {
                    [false, false] if is_signed => Term::Signed,
                    _ => Term::Operation(operation, operands),
                }
            }
            // The low half of a word that was loaded or shifted is meant.
            (None, "trunc", &[wide]) if wide.ty().bits() == 64 && arithmetic(wide).is_some() => {
                self.look_into(wide, depth);
                Term::Narrowed(wide)
            }
            _ => {
                self.note_leaf(value);
                if value.as_integer().is_some() { Term::Signed } else { Term::Given }
            }
        }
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

    /// The value in 64 bits, and whether that is in doubt. `known` is a term whose meaning the caller knows.
    pub fn evaluate(&self, at: &Builder, known: Option<(Value, Value)>) -> (Value, Value) {
        let mut signs = at.module().i32(0);
        let exact = self.exact(at, self.root, &mut HashMap::from_iter(known), &mut signs);
        (exact, at.compare(signs, LLVMIntSLT, signs.ty().zero()))
    }

    fn exact(
        &self,
        at: &Builder,
        value: Value,
        known: &mut HashMap<Value, Value>,
        signs: &mut Value,
    ) -> Value {
        let widened = || at.resize_signed(value, at.module().int(64));
        let exact = known.get(&value).copied().unwrap_or_else(|| match self.terms[&value] {
            Term::Given => {
                *signs = at.or(value, *signs);
                widened()
            }
            Term::Signed => widened(),
            Term::Narrowed(wide) => wide,
            Term::Operation(operation, operands) => {
                let [left, right] = operands.map(|it| self.exact(at, it, known, signs));
                at.apply(operation, left, right)
            }
        });
        *known.entry(value).or_insert(exact)
    }
}
