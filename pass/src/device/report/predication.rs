//! Loop predication: testing a loop's checks once, in front of it.
//!
//! An index such as `k * n + column` is a linear function of the loop's counter. If nothing
//! overflows for the counter's first value or its last, nothing does in between. The outcome is one
//! *doubt* for the whole loop. Only where it holds are the checks themselves made.

use std::collections::{HashMap, HashSet};

use crate::ir::arithmetic::{arithmetic, checked_arithmetic, is_signed};
use crate::llvm::Comparison::*;
use crate::llvm::{Block, Builder, Comparison, Loop, Type, Value};

/// Deeper expressions are checked where they stand.
const DEEPEST: u32 = 16;

/// A linear function of the counter.
#[derive(Clone, Copy)]
struct Affine {
    /// Its signed values for the counter's first value and its last.
    ends: [Value; 2],
    /// Holds if the ends may not bound it.
    doubt: Value,
    /// Both ends fit a signed integer this wide.
    bits: u32,
}

struct Predicator {
    at: Builder,
    never: Value,
    inside: HashSet<Block>,
    header: Block,
    /// The block before the loop, and its latch.
    edges: [Block; 2],
    /// How many trips have ended.
    steps: Option<Affine>,
    known: HashMap<Value, Option<Affine>>,
}

/// Replaces those of `conditions` that can be judged in front of the loop by one doubt, and returns it.
pub fn predicate<'a>(it: &Loop, conditions: impl Iterator<Item = &'a mut Value>) -> Value {
    let (end, old) = (it.before.terminator(), it.before.instructions().len() - 1);
    let mut predicator = Predicator {
        at: Builder::before(end),
        never: it.before.function().module().int(1).zero(),
        inside: it.blocks.iter().copied().collect(),
        header: it.blocks[0],
        edges: [it.before, it.latch],
        steps: None,
        known: HashMap::new(),
    };
    predicator.find_counter(it);
    let (mut doubts, mut judged, mut doubt) = (HashMap::new(), Vec::new(), predicator.never);
    for condition in conditions {
        let judge = || {
            predicator.may_hold(*condition).inspect(|&one| doubt = predicator.any(&[doubt, one]))
        };
        judged.extend(doubts.entry(*condition).or_insert_with(judge).map(|_| condition));
    }
    judged.into_iter().for_each(|condition| *condition = doubt);
    for added in it.before.instructions().into_iter().skip(old).rev() {
        if added != end && added != doubt && added.users().is_empty() {
            added.erase_instruction();
        }
    }
    doubt
}

impl Predicator {
    fn is_fixed(&self, value: Value) -> bool {
        !value.is_instruction() || !self.inside.contains(&value.block())
    }

    fn any(&self, conditions: &[Value]) -> Value {
        let possible = conditions.iter().copied().filter(|&it| it != self.never);
        possible.reduce(|any, one| self.at.or(any, one)).unwrap_or(self.never)
    }

    fn is_negative(&self, value: Value) -> Value {
        self.at.compare(value, LLVMIntSLT, value.ty().zero())
    }

    /// Read as unsigned, a line jumps where it crosses zero.
    fn unsigned_doubt(&self, Affine { ends: [first, last], doubt, .. }: Affine) -> Value {
        if first == last {
            return doubt;
        }
        self.any(&[doubt, self.is_negative(self.at.xor(first, last))])
    }

    /// Knows the loops that end in `while ((counter += step) < bound)`, with any comparison.
    fn find_counter(&mut self, it: &Loop) -> Option<()> {
        let (branch, header) = (it.latch.terminator(), it.blocks[0]);
        let test =
            Some(branch.operands()).filter(|it| it.len() == 3 && branch.opcode() == "br")?[0];
        let [back, onward] = [0, 1].map(|index| it.latch.successors()[index] == header);
        let comparison = test.comparison().filter(|_| back != onward)?;
        let comparison = if back { comparison } else { negated(comparison) };
        let [next, bound] = test.operands()[..] else { return None };
        let ("add", mut terms) = arithmetic(next)? else { return None };
        terms.sort_by_key(|&it| self.is_fixed(it));
        let [counter, step] = terms;
        let from = |block| (0..2).find(|&index| counter.incoming_block(index) == Some(block));
        let is_counter = counter.opcode() == "phi"
            && counter.block() == header
            && counter.operands()[from(it.latch)?] == next;
        if !(is_counter && self.is_fixed(step) && self.is_fixed(bound)) {
            return None;
        }
        let [first, step, bound] = [counter.operands()[from(it.before)?], step, bound]
            .map(|it| self.affine(it, 0).map(|line| line.ends[0]));
        let (at, first, step, bound) = (&self.at, first?, step?, bound?);
        let [zero, one, minus_one] =
            [0, 1, u64::MAX >> (64 - first.ty().bits())].map(|it| first.ty().constant(it));
        let (beyond, short_by) = match comparison {
            LLVMIntSLT | LLVMIntULT => (LLVMIntSGT, minus_one),
            LLVMIntSLE | LLVMIntULE => (LLVMIntSGT, zero),
            LLVMIntSGT | LLVMIntUGT => (LLVMIntSLT, one),
            LLVMIntSGE | LLVMIntUGE => (LLVMIntSLT, zero),
            LLVMIntNE if step.as_signed()? > 0 => (LLVMIntSGT, minus_one),
            LLVMIntNE => (LLVMIntSLT, one),
            _ => return None,
        };
        let furthest = at.add(bound, short_by);
        let furthest = at.select(at.compare(first, beyond, furthest), first, furthest);
        let (span, is_too_wide) = at.checked("sub", furthest, first);
        let stands_still = at.are_equal(step, zero);
        let steps = at
            .divide_signed(at.select(is_too_wide, zero, span), at.select(stands_still, one, step));
        // Dividing by a variable is dear, and a grid-stride loop may have one trip.
        let is_exact = step.as_signed().is_some_and(|it| it.unsigned_abs() > 1);
        let last = if is_exact { at.add(first, at.multiply(steps, step)) } else { furthest };
        let (after_last, wraps) = at.checked("add", last, step);
        let misses_bound = match comparison {
            LLVMIntNE => at.compare(after_last, LLVMIntNE, bound),
            _ if is_signed(comparison) => self.never,
            _ => self.is_negative(at.or(at.or(first, bound), after_last)),
        };
        let doubt = self.any(&[wraps, misses_bound, at.compare(zero, beyond, step)]);
        let bits = first.ty().bits();
        let steps_doubt = self.any(&[doubt, is_too_wide, stands_still, self.is_negative(steps)]);
        let doubt = if is_exact { steps_doubt } else { doubt };
        self.known.insert(counter, Some(Affine { ends: [first, last], doubt, bits }));
        self.steps = Some(Affine { ends: [zero, steps], doubt: steps_doubt, bits });
        Some(())
    }

    /// For a phi of the header that moves by a fixed step: a number, or a pointer's address.
    fn induction(&mut self, phi: Value, depth: u32) -> Option<Affine> {
        let (module, steps) =
            (self.at.module(), self.steps.filter(|_| phi.block() == self.header)?);
        let [first, next] = self.edges.map(|block| {
            (0..2)
                .find(|&index| phi.incoming_block(index) == Some(block))
                .map(|it| phi.operands()[it])
        });
        let (first, step) = match (
            arithmetic(next?),
            phi.pointer_space().and(next).map(|it| module.base_and_offset(it)),
        ) {
            (Some(("add", [left, right])), _) if left == phi && self.is_fixed(right) => {
                (first?, right)
            }
            (Some(("add", [left, right])), _) if right == phi && self.is_fixed(left) => {
                (first?, left)
            }
            (_, Some((base, bytes))) if base == phi => {
                (self.at.address_as_number(first?), module.i64(bytes as u64))
            }
            _ => return None,
        };
        let lines = [self.affine(first, depth)?, self.affine(step, depth)?];
        let distance = self.combine("mul", [lines[1], self.resized(steps, first.ty(), false)])?;
        self.combine("add", [lines[0], distance])
    }

    /// A condition in front of the loop that holds if `condition` ever does inside it.
    fn may_hold(&mut self, condition: Value) -> Option<Value> {
        if self.is_fixed(condition) {
            return Some(self.at.freeze(condition));
        }
        if let Some((sign, operation, terms)) = checked_arithmetic(condition) {
            let lines = [self.affine(terms[0], 0)?, self.affine(terms[1], 0)?];
            let result = self.combine(operation, lines)?;
            let ends = [lines[0].ends, lines[1].ends, result.ends].concat();
            let has_sign = || self.is_negative(self.any(&ends));
            return Some(if sign == "s" {
                result.doubt
            } else {
                self.any(&[result.doubt, has_sign()])
            });
        }
        // Two lines can meet between their ends.
        let (comparison, sides) =
            (condition.comparison().filter(|&it| it != LLVMIntEQ)?, condition.operands());
        let [left, right] = [self.affine(sides[0], 0)?, self.affine(sides[1], 0)?];
        let doubts = [left, right]
            .map(|it| if is_signed(comparison) { it.doubt } else { self.unsigned_doubt(it) });
        let at_ends =
            [0, 1].map(|end| self.at.compare(left.ends[end], comparison, right.ends[end]));
        Some(self.any(&[doubts, at_ends].concat()))
    }

    fn affine(&mut self, value: Value, depth: u32) -> Option<Affine> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let is_within_reach = (8..=64).contains(&value.ty().bits()) && depth < DEEPEST;
        let line = is_within_reach.then(|| self.new_affine(value, depth + 1)).flatten();
        *self.known.entry(value).or_insert(line)
    }

    fn new_affine(&mut self, value: Value, depth: u32) -> Option<Affine> {
        if self.is_fixed(value) {
            // The loop may not have looked at it, so it may be poison.
            let fixed = if value.as_integer().is_some() { value } else { self.at.freeze(value) };
            let bits = match value.as_signed() {
                Some(number) => 65 - (number ^ number >> 63).leading_zeros(),
                None => value.ty().bits(),
            };
            return Some(Affine { ends: [fixed; 2], doubt: self.never, bits });
        }
        if let Some((operation, [left, right])) = arithmetic(value) {
            let lines = [self.affine(left, depth)?, self.affine(right, depth)?];
            return self.combine(operation, lines);
        }
        match (value.opcode(), &value.operands()[..]) {
            ("phi", _) => self.induction(value, depth),
            ("ptrtoint", &[phi])
                if phi.opcode() == "phi" && !self.is_fixed(phi) && value.ty().bits() == 64 =>
            {
                self.induction(phi, depth)
            }
            (opcode @ ("sext" | "zext" | "trunc"), &[other]) => {
                let line = self.affine(other, depth)?;
                Some(self.resized(line, value.ty(), opcode == "zext"))
            }
            _ => None,
        }
    }

    fn resized(&self, line: Affine, to: Type, is_unsigned: bool) -> Affine {
        let (at, from) = (&self.at, line.ends[0].ty());
        let resize = if is_unsigned { Builder::resize } else { Builder::resize_signed };
        let ends = line.ends.map(|it| resize(at, it, to));
        let is_cut =
            |end: usize| at.compare(at.resize_signed(ends[end], from), LLVMIntNE, line.ends[end]);
        let doubt = match () {
            _ if is_unsigned => self.unsigned_doubt(line),
            _ if to.bits() < from.bits() => self.any(&[line.doubt, is_cut(0), is_cut(1)]),
            _ => line.doubt,
        };
        let bits = if is_unsigned { from.bits() + 1 } else { line.bits.min(to.bits()) };
        // A fixed value keeps one end, by which products know it.
        Affine { ends: if line.ends[0] == line.ends[1] { [ends[0]; 2] } else { ends }, doubt, bits }
    }

    fn combine(&self, operation: &str, lines @ [left, right]: [Affine; 2]) -> Option<Affine> {
        let is_curved = operation == "mul" && lines.iter().all(|it| it.ends[0] != it.ends[1]);
        let needed =
            if operation == "mul" { left.bits + right.bits } else { left.bits.max(right.bits) + 1 };
        let bits = needed.min(left.ends[0].ty().bits());
        let at_end = |end: usize| match needed == bits {
            true => (self.at.apply(operation, left.ends[end], right.ends[end]), self.never),
            false => self.at.checked(operation, left.ends[end], right.ends[end]),
        };
        let is_fixed = lines.iter().all(|it| it.ends[0] == it.ends[1]);
        let (first, early) = (!is_curved).then(|| at_end(0))?;
        let (last, late) = if is_fixed { (first, self.never) } else { at_end(1) };
        Some(Affine {
            ends: [first, last],
            doubt: self.any(&[left.doubt, right.doubt, early, late]),
            bits,
        })
    }
}

fn negated(comparison: Comparison) -> Comparison {
    let pairs = [
        (LLVMIntEQ, LLVMIntNE),
        (LLVMIntSLT, LLVMIntSGE),
        (LLVMIntSLE, LLVMIntSGT),
        (LLVMIntULT, LLVMIntUGE),
        (LLVMIntULE, LLVMIntUGT),
    ];
    let mut both_ways = pairs.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]);
    both_ways.find(|(one, _)| *one == comparison).expect("every comparison is listed").1
}
