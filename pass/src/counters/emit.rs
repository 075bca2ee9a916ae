//! From a function's IR to a plan, and from the plan back to IR.

use std::collections::HashMap;

use devshadow_formats::manifest::Language;

use super::Stops;
use super::flow::{Flow, Node};
use super::plan::{self, Amount, Flush, Group, Site, Sum};
use super::warp::Warp;
use crate::llvm::{Builder, Global, Value};

/// What an instruction that counts adds, and to which counter.
pub struct Hit {
    pub counter: u32,
    pub step: Value,
}

pub struct Planned {
    function: Global,
    /// The last instruction of each node: a terminator, a stop, or a `musttail` call.
    ends: Vec<Value>,
    /// The instructions that count.
    hits: Vec<Value>,
    /// Each site's step, and how many of its node's hits add that to the same counter.
    steps: Vec<(Value, u64)>,
    sums: Vec<Sum>,
}

impl Planned {
    /// Nothing if the function has no hit.
    pub fn new(
        function: Global,
        stops: &Stops,
        share: bool,
        mut as_hit: impl FnMut(Value) -> Option<Hit>,
    ) -> Option<Self> {
        let (mut nodes, mut ends, mut hits, mut sites) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut first_node, mut last_node) = (HashMap::new(), Vec::new());
        let (mut steps, mut site_of) = (Vec::<(Value, u64)>::new(), HashMap::new());
        for block in function.blocks() {
            first_node.insert(block, nodes.len());
            let mut end = block.terminator();
            for instruction in block.instructions() {
                if let Some(Hit { counter, step }) = as_hit(instruction) {
                    hits.push(instruction);
                    // An unrolled loop would leave a chain of adds, on which the backend is quadratic.
                    let first = *site_of.entry((nodes.len(), counter, step)).or_insert(sites.len());
                    if first < sites.len() && step.as_integer().is_none() {
                        steps[first].1 += 1;
                        continue;
                    }
                    sites.push(Site { node: nodes.len(), counter, step: step.as_integer() });
                    steps.push((step, 1));
                } else if instruction.is_must_tail_call() {
                    // Nothing may stand between it and the `ret`, so the block ends here.
                    end = instruction;
                    break;
                } else if stops.contains(instruction) {
                    nodes.push(Node { successors: vec![nodes.len() + 1], exits: true });
                    ends.push(instruction);
                }
            }
            last_node.push((block, nodes.len()));
            nodes
                .push(Node { successors: Vec::new(), exits: block.terminator().opcode() == "ret" });
            ends.push(end);
        }
        if sites.is_empty() {
            return None;
        }
        for (block, node) in last_node {
            nodes[node].successors =
                block.successors().iter().map(|successor| first_node[successor]).collect();
        }
        let sums = plan::plan(&Flow::new(&nodes), &sites, share);
        Some(Self { function, ends, hits, steps, sums })
    }

    pub fn function(&self) -> Global {
        self.function
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.sums.iter().map(|sum| &sum.group)
    }

    /// Replaces the hits. `address` gives a group's `i64` in memory, the same for a whole warp.
    pub fn emit(&self, language: Language, mut address: impl FnMut(&Builder, &Group) -> Value) {
        let module = self.function.module();
        let warp = Warp::of(self.function, language);
        let at = |node: usize| Builder::before(self.ends[node]);
        let type_of = |sum: &Sum| module.int(if sum.is_small { 32 } else { 64 });
        let entry = Builder::before(self.function.first_statement());
        let start_at_zero = |sum| {
            let register = entry.alloca(type_of(sum), 8);
            entry.store(type_of(sum).zero(), register);
            register
        };
        let registers: Vec<_> = self.sums.iter().map(start_at_zero).collect();
        for (sum, &register) in self.sums.iter().zip(&registers) {
            let ty = type_of(sum);
            let value = |builder: &Builder, amount| match amount {
                Amount::Fixed(step) => ty.constant(step),
                Amount::OfSite(site) => match self.steps[site] {
                    (step, 1) => step,
                    (step, times) => builder.multiply(step, ty.constant(times)),
                },
            };
            let flushes = match sum.flush {
                Flush::At(ref node) => std::slice::from_ref(node),
                Flush::AtExits(ref exits) => exits,
                Flush::AtOnce => {
                    for &(node, amount) in &sum.adds {
                        let builder = at(node);
                        warp.add(&builder, address(&builder, &sum.group), value(&builder, amount));
                    }
                    continue;
                }
            };
            for &(node, amount) in &sum.adds {
                let builder = at(node);
                builder.store(
                    builder.add(builder.load(ty, register), value(&builder, amount)),
                    register,
                );
            }
            for &node in flushes {
                let builder = at(node);
                warp.add(&builder, address(&builder, &sum.group), builder.load(ty, register));
                // The thread may go on after a stop.
                builder.store(ty.zero(), register);
            }
        }
        self.hits.iter().for_each(|instruction| instruction.erase_instruction());
        Value::promote(&registers);
    }
}
