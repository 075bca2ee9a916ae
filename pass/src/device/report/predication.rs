//! Loop predication: testing a loop's checks once, in front of it.
//!
//! An index such as `k * n + column` is a linear function of the loop's counter. If nothing
//! overflows for the counter's first value or its last, nothing does in between. The outcome is one
//! *doubt* for the whole loop. Only where it holds are the checks themselves made.

use std::collections::{HashMap, HashSet};

use crate::llvm::Comparison::*;
use crate::llvm::{Block, Builder, Comparison, Loop, Value};

/// Deeper expressions are checked where they stand.
const DEEPEST: u32 = 12;

/// A linear function of the counter.
#[derive(Clone, Copy)]
struct Affine {
    /// Its signed values for the counter's first value and its last.
    ends: [Value; 2],
    /// Holds if the ends may not bound it.
    doubt: Value,
}

struct Predicator {
    at: Builder,
    never: Value,
    inside: HashSet<Block>,
    known: HashMap<Value, Option<Affine>>,
}

/// Replaces those of `conditions` that can be judged in front of the loop by one doubt, and returns it.
pub fn predicate<'a>(it: &Loop, conditions: impl Iterator<Item = &'a mut Value>) -> Value {
    let (end, old) = (it.before.terminator(), it.before.instructions().len() - 1);
    let mut predicator = Predicator {
        at: Builder::before(end),
        never: it.before.function().module().int(1).zero(),
        inside: it.blocks.iter().copied().collect(),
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
    fn unsigned_doubt(&self, Affine { ends: [first, last], doubt }: Affine) -> Value {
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
            LLVMIntNE if step == one => (LLVMIntSGT, minus_one),
            LLVMIntNE if step == minus_one => (LLVMIntSLT, one),
            _ => return None,
        };
        let furthest = at.add(bound, short_by);
        let last = at.select(at.compare(first, beyond, furthest), first, furthest);
        let (after_last, wraps) = at.checked("add", last, step);
        let misses_bound = match comparison {
            LLVMIntNE => at.not(at.compare(bound, beyond, first)),
            _ if is_signed(comparison) => self.never,
            _ => self.is_negative(at.or(at.or(first, bound), after_last)),
        };
        let doubt = self.any(&[wraps, misses_bound, at.compare(zero, beyond, step)]);
        self.known.insert(counter, Some(Affine { ends: [first, last], doubt }));
        Some(())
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
            return Some(Affine { ends: [fixed; 2], doubt: self.never });
        }
        if let Some((operation, [left, right])) = arithmetic(value) {
            let lines = [self.affine(left, depth)?, self.affine(right, depth)?];
            return self.combine(operation, lines);
        }
        let (ty, opcode) = (value.ty(), value.opcode());
        let narrow_or_wide =
            ["sext", "zext", "trunc"].contains(&opcode).then(|| value.operands()[0])?;
        let (line, at) = (self.affine(narrow_or_wide, depth)?, &self.at);
        let resize = if opcode == "zext" { Builder::resize } else { Builder::resize_signed };
        let ends = line.ends.map(|it| resize(at, it, ty));
        let is_cut = |end: usize| {
            at.compare(at.resize_signed(ends[end], narrow_or_wide.ty()), LLVMIntNE, line.ends[end])
        };
        let doubt = match opcode {
            "zext" => self.unsigned_doubt(line),
            "trunc" => self.any(&[line.doubt, is_cut(0), is_cut(1)]),
            _ => line.doubt,
        };
        Some(Affine { ends, doubt })
    }

    fn combine(&self, operation: &str, lines @ [left, right]: [Affine; 2]) -> Option<Affine> {
        let is_curved = operation == "mul" && lines.iter().all(|it| it.ends[0] != it.ends[1]);
        let at_end = |end: usize| self.at.checked(operation, left.ends[end], right.ends[end]);
        let [(first, early), (last, late)] = (!is_curved).then(|| [0, 1].map(at_end))?;
        Some(Affine {
            ends: [first, last],
            doubt: self.any(&[left.doubt, right.doubt, early, late]),
        })
    }
}

/// What `value` is the `add`, `sub` or `mul` of.
fn arithmetic(value: Value) -> Option<(&'static str, [Value; 2])> {
    match (value.opcode(), &value.operands()[..]) {
        (operation @ ("add" | "sub" | "mul"), &[left, right]) => Some((operation, [left, right])),
        ("shl", &[left, right]) => {
            let bits = right.as_integer().filter(|&it| it + 1 < value.ty().bits().into())?;
            Some(("mul", [left, value.ty().constant(1 << bits)]))
        }
        _ => checked_arithmetic(value).map(|(_, operation, terms)| (operation, terms)),
    }
}

/// The same for either result of `llvm.sadd.with.overflow` and its like, after its `s` or `u`.
fn checked_arithmetic(value: Value) -> Option<(&'static str, &'static str, [Value; 2])> {
    let call = (value.opcode() == "extractvalue").then(|| value.operands()[0])?;
    let (callee, [left, right, _]) = (call.callee()?, call.operands().try_into().ok()?);
    let mut forms =
        ["s", "u"].into_iter().flat_map(|sign| ["add", "sub", "mul"].map(|it| (sign, it)));
    let is_called = |(sign, operation): &_| {
        callee.name_starts_with(&format!("llvm.{sign}{operation}.with.overflow."))
    };
    forms.find(is_called).map(|(sign, operation)| (sign, operation, [left, right]))
}

fn is_signed(comparison: Comparison) -> bool {
    matches!(comparison, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE)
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
