//! Making a large function's checks in functions of their own.
//!
//! LLVM's back end and `ptxas` take more than linear time in a function's blocks and calls, and each
//! check adds some of both. So the rare path of a group becomes one call, to a function that works the
//! checks out again from a few values and a row of constants. Groups that differ only in those share
//! the function. Each argument costs `ptxas` dearly, so the row is in a table.

use std::collections::HashMap;

use super::check::Check;
use crate::ir::arithmetic::arithmetic;
use crate::llvm::{Builder, Comparison, Global, Linkage, Type, Value};

/// How far back from a check its arithmetic is repeated.
const DEEPEST: u32 = 8;

/// The arithmetic that leads from some inputs to some checks.
pub struct Slice {
    pub inputs: Vec<Value>,
    /// Each is listed once for each use, since the next group may have different ones.
    constants: Vec<Value>,
    /// Each instruction with its operands, after those that it needs.
    steps: Vec<(Value, Vec<Source>)>,
    /// For each check: whether it has failed, and then its operands.
    results: Vec<Vec<Source>>,
    known: HashMap<Value, Source>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Input(usize),
    Constant(usize),
    Step(usize),
    /// A callee, or a null pointer.
    Fixed(Value),
}

/// Slices of one shape can share a function.
#[derive(PartialEq, Eq, Hash)]
pub struct Shape {
    inputs: Vec<Type>,
    constants: Vec<Type>,
    /// An opcode, the type of the result or of what is indexed, a comparison, and the operands.
    steps: Vec<(&'static str, Type, Option<u32>, Vec<Source>)>,
    results: Vec<Vec<Source>>,
}

impl Slice {
    pub fn of(checks: &[Check]) -> Self {
        let (inputs, constants, steps, results, known) = Default::default();
        let mut slice = Self { inputs, constants, steps, results, known };
        for check in checks {
            let values = [check.failed].into_iter().chain(check.operands.iter().copied());
            let sources = values.map(|value| slice.source(value, 0)).collect();
            slice.results.push(sources);
        }
        slice
    }

    fn source(&mut self, value: Value, depth: u32) -> Source {
        if value.as_integer().is_some() {
            self.constants.push(value);
            return Source::Constant(self.constants.len() - 1);
        }
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        // A pair from `llvm.sadd.with.overflow` goes with the instruction that takes it apart.
        let source = if is_arithmetic(value) && (depth < DEEPEST || value.callee().is_some()) {
            let operands = value.operands().into_iter().map(|it| self.source(it, depth + 1));
            let operands = operands.collect();
            self.steps.push((value, operands));
            Source::Step(self.steps.len() - 1)
        } else if value.is_zero() || value.name_starts_with("llvm.") {
            Source::Fixed(value)
        } else {
            self.inputs.push(value);
            Source::Input(self.inputs.len() - 1)
        };
        *self.known.entry(value).or_insert(source)
    }

    /// The words that [`Self::define`] reads: each check's entry, then two for each constant.
    pub fn row(&self, entries: impl Iterator<Item = u32>) -> Vec<u32> {
        let constants = self.constants.iter().filter_map(|it| it.as_integer());
        entries.chain(constants.flat_map(|it| [it as u32, (it >> 32) as u32])).collect()
    }

    pub fn shape(&self) -> Shape {
        let step = |(it, operands): &(Value, Vec<Source>)| {
            (
                it.opcode(),
                it.indexed_type().unwrap_or(it.ty()),
                it.comparison().map(|it: Comparison| it as u32),
                operands.clone(),
            )
        };
        Shape {
            inputs: self.inputs.iter().map(|it| it.ty()).collect(),
            constants: self.constants.iter().map(|it| it.ty()).collect(),
            steps: self.steps.iter().map(step).collect(),
            results: self.results.clone(),
        }
    }

    /// Defines `void (inputs…, i32 row)`, where `row` is a word's index in `table`. `report` is given
    /// the place for a failed check's call, that check's index, its entry and its operands.
    pub fn define(
        &self,
        name: &str,
        caller: Global,
        table: Global,
        mut report: impl FnMut(Value, usize, Value, &[Value]),
    ) -> Global {
        let module = caller.module();
        let parameters =
            Vec::from_iter(self.inputs.iter().map(|it| it.ty()).chain([module.int(32)]));
        let function = module.add_function(name, module.void().function(&parameters));
        function
            .set_linkage(Linkage::Internal)
            .set_attributes(&["noinline", "cold", "nounwind"], true);
        function.take_target_from(caller);
        Builder::starting(function).ret(None);
        let (end, word) = (function.first_instruction(), module.int(32));
        let word_at = |place: Value, index: usize| {
            let at = Builder::before(place);
            let row = at.index(word, *table, function.parameter(self.inputs.len() as u32));
            at.volatile_load(word, at.index(word, row, module.i32(index as u64)))
        };
        // A kernel must keep free as many registers as this needs, so each value is made anew where it is used.
        for (index, sources) in self.results.iter().enumerate() {
            let value = |source, place| self.make(source, place, &word_at, &mut HashMap::new());
            let place = end.add_rare_branch(Builder::before(end).freeze(value(sources[0], end)));
            let operands = Vec::from_iter(sources[1..].iter().map(|&it| value(it, place)));
            report(place, index, word_at(place, index), &operands);
        }
        function
    }

    /// Computes it before `place`, in the function that [`Self::define`] is making.
    fn make(
        &self,
        source: Source,
        place: Value,
        word_at: &impl Fn(Value, usize) -> Value,
        made: &mut HashMap<Source, Value>,
    ) -> Value {
        if let Some(&known) = made.get(&source) {
            return known;
        }
        let (at, function) = (Builder::before(place), place.block().function());
        let value = match source {
            Source::Constant(index) => {
                let (ty, first) = (self.constants[index].ty(), self.results.len() + 2 * index);
                let half = |half| at.resize(word_at(place, first + half), ty);
                match ty.bits() {
                    ..=32 => half(0),
                    _ => at.or(half(0), at.multiply(half(1), ty.constant(1 << 32))),
                }
            }
            Source::Input(index) => function.parameter(index as u32),
            Source::Step(index) => {
                let (instruction, sources) = &self.steps[index];
                let operands = sources.iter().map(|&it| self.make(it, place, word_at, made));
                instruction.copy_before(place, &Vec::from_iter(operands))
            }
            Source::Fixed(value) => value,
        };
        *made.entry(source).or_insert(value)
    }
}

/// Turns checked arithmetic whose flag is no longer used into the plain kind, and erases dead code.
pub fn tidy(function: Global) {
    function.erase_dead_code();
    for call in function.instructions().filter(|&it| is_checked(it)).collect::<Vec<_>>() {
        let users = call.users();
        if users.iter().all(|it| it.opcode() == "extractvalue" && it.ty().bits() > 1)
            && let Some((operation, [left, right])) = users.first().copied().and_then(arithmetic)
        {
            let result = Builder::before(call).apply(operation, left, right);
            users.into_iter().for_each(|it| it.replace_uses_with(result));
        }
    }
    function.erase_dead_code();
}

fn is_checked(value: Value) -> bool {
    let is_intrinsic = |it: Value| it.name_starts_with("llvm.");
    value
        .callee()
        .is_some_and(|it| is_intrinsic(it) && it.name().to_string().contains(".with.overflow."))
}

fn is_arithmetic(value: Value) -> bool {
    const OPCODES: [&str; 16] = [
        "freeze", "add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "icmp", "select",
        "sext", "zext", "trunc", "ptrtoint",
    ];
    value.is_instruction()
        && match value.opcode() {
            "extractvalue" => is_checked(value.operands()[0]),
            // A second index may be a member's, which must stay a constant.
            "getelementptr" => value.operands().len() == 2,
            opcode => OPCODES.contains(&opcode) && value.ty().bits() > 0 || is_checked(value),
        }
}
