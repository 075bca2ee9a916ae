//! Making a large function's checks in functions of their own.
//!
//! LLVM's back end and `ptxas` take more than linear time in a function's blocks and calls, and each
//! check adds some of both. So the rare path of a group becomes one call, to a function that works the
//! checks out again from a few values. Groups that differ only in those values share the function.

use std::collections::HashMap;

use super::placeholder::Check;
use crate::llvm::{Builder, Comparison, Global, Linkage, Type, Value};

/// How far back from a check its arithmetic is repeated.
const DEEPEST: u32 = 8;

/// The arithmetic that leads from some inputs to some checks.
pub struct Slice {
    /// A constant is listed once for each use, since the next group may have different ones.
    pub inputs: Vec<Value>,
    /// Each instruction with its operands, after those that it needs.
    steps: Vec<(Value, Vec<Source>)>,
    /// For each check: whether it has failed, and then its operands.
    results: Vec<Vec<Source>>,
    known: HashMap<Value, Source>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Input(usize),
    Step(usize),
    Callee(Value),
}

/// Slices of one shape can share a function.
#[derive(PartialEq, Eq, Hash)]
pub struct Shape {
    inputs: Vec<Type>,
    steps: Vec<(&'static str, Type, Option<u32>, Vec<Source>)>,
    results: Vec<Vec<Source>>,
}

impl Slice {
    pub fn of(checks: &[Check]) -> Self {
        let (inputs, steps, results, known) = Default::default();
        let mut slice = Self { inputs, steps, results, known };
        for check in checks {
            let values = [check.failed].into_iter().chain(check.operands.iter().copied());
            let sources = values.map(|value| slice.source(value, 0)).collect();
            slice.results.push(sources);
        }
        slice
    }

    fn source(&mut self, value: Value, depth: u32) -> Source {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        // A pair from `llvm.sadd.with.overflow` goes with the instruction that takes it apart.
        let is_repeated = is_arithmetic(value) && (depth < DEEPEST || value.callee().is_some());
        let source = if is_repeated {
            let operands =
                value.operands().into_iter().map(|it| match value.callee() == Some(it) {
                    true => Source::Callee(it),
                    false => self.source(it, depth + 1),
                });
            let operands = operands.collect();
            self.steps.push((value, operands));
            Source::Step(self.steps.len() - 1)
        } else {
            self.inputs.push(value);
            Source::Input(self.inputs.len() - 1)
        };
        if value.as_integer().is_none() {
            self.known.insert(value, source);
        }
        source
    }

    pub fn shape(&self) -> Shape {
        let step = |(it, operands): &(Value, Vec<Source>)| {
            (
                it.opcode(),
                it.ty(),
                it.comparison().map(|it: Comparison| it as u32),
                operands.clone(),
            )
        };
        Shape {
            inputs: self.inputs.iter().map(|it| it.ty()).collect(),
            steps: self.steps.iter().map(step).collect(),
            results: self.results.clone(),
        }
    }

    /// Defines `void (inputs…, i32 entry for each check)`. `report` is given the place for a failed
    /// check's call, that check's index, its entry and its operands.
    pub fn define(
        &self,
        name: &str,
        caller: Global,
        mut report: impl FnMut(Value, usize, Value, &[Value]),
    ) -> Global {
        let module = caller.module();
        let entries = self.results.iter().map(|_| module.int(32));
        let parameters = Vec::from_iter(self.inputs.iter().map(|it| it.ty()).chain(entries));
        let function = module.add_function(name, module.void().function(&parameters));
        function
            .set_linkage(Linkage::Internal)
            .set_attributes(&["noinline", "cold", "nounwind"], true);
        function.take_target_from(caller);
        Builder::starting(function).ret(None);
        let (end, mut steps) = (function.first_instruction(), Vec::new());
        let value = |source: &Source, steps: &[Value]| match *source {
            Source::Input(index) => function.parameter(index as u32),
            Source::Step(index) => steps[index],
            Source::Callee(callee) => callee,
        };
        for (instruction, operands) in &self.steps {
            let operands = Vec::from_iter(operands.iter().map(|it| value(it, &steps)));
            steps.push(instruction.copy_before(end, &operands));
        }
        for (index, sources) in self.results.iter().enumerate() {
            let values = Vec::from_iter(sources.iter().map(|it| value(it, &steps)));
            let place = end.add_rare_branch(Builder::before(end).freeze(values[0]));
            report(
                place,
                index,
                function.parameter((self.inputs.len() + index) as u32),
                &values[1..],
            );
        }
        function
    }
}

fn is_arithmetic(value: Value) -> bool {
    const OPCODES: [&str; 14] = [
        "add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "icmp", "select", "sext",
        "zext", "trunc",
    ];
    let is_checked = |it: Value| {
        it.callee().is_some_and(|callee| callee.name().to_string().contains(".with.overflow."))
    };
    value.is_instruction()
        && match value.opcode() {
            "extractvalue" => is_checked(value.operands()[0]),
            opcode => OPCODES.contains(&opcode) && value.ty().bits() > 0 || is_checked(value),
        }
}
