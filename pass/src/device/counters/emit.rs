//! From a function's IR to a plan, and from the plan back to IR.

use std::collections::HashMap;

use devshadow_formats::manifest::Language;

use super::flow::{Flow, Node};
use super::plan::{self, Budget, Sharing, Site};
use super::promoted::{Amount, Group, Packing, Promoted};
use super::stops::Stops;
use super::warp::{Destination, Warp};
use crate::llvm::{Builder, Global, Shape, Value};

/// What an instruction that counts adds, and to which counter.
pub struct Hit {
    pub counter: u32,
    pub step: Value,
    /// Whether its count may be worked out from others. While a kernel runs, such a count can be too high.
    pub may_be_derived: bool,
}

pub struct Planned {
    pub function: Global,
    /// The last instruction of each node: a terminator, a stop, or a `musttail` call.
    ends: Vec<Value>,
    /// The instructions that count.
    hits: Vec<Value>,
    /// Each step that is not a constant, and how many of its node's hits add it to the same counter.
    steps: Vec<(Value, u64)>,
    sets: Vec<Promoted>,
}

impl Planned {
    /// Nothing if the function has no hit.
    pub fn new(
        function: Global,
        stops: &Stops,
        sharing: Sharing,
        budget: Budget,
        mut as_hit: impl FnMut(Value) -> Option<Hit>,
    ) -> Option<Self> {
        let hits = function.instructions().filter_map(|it| Some((it, as_hit(it)?)));
        let hits: HashMap<_, _> = hits.collect();
        if hits.is_empty() {
            return None;
        }
        let (nodes, ends, placed) = nodes_of(function, stops, |it| hits.contains_key(&it));
        let (mut sites, mut steps, mut site_of) = (Vec::new(), Vec::new(), HashMap::new());
        for &(node, instruction) in &placed {
            let Hit { counter, step, may_be_derived } = hits[&instruction];
            if let Some(step) = step.as_integer().filter(|&step| may_be_derived || step == 0) {
                sites.push(Site { node, counter, amount: Amount::Fixed(step) });
                continue;
            }
            // An unrolled loop would leave a chain of adds, on which the backend is quadratic.
            let (index, site) = *site_of.entry((node, counter, step)).or_insert_with(|| {
                sites.push(Site { node, counter, amount: Amount::Fixed(0) });
                steps.push((step, 0));
                (sites.len() - 1, steps.len() - 1)
            });
            steps[site].1 += 1;
            let most = most_of(step).saturating_mul(steps[site].1);
            sites[index].amount = Amount::OfSite { site, most };
        }
        let sets = plan::plan(&Flow::new(nodes), &sites, sharing, budget);
        let hits = placed.into_iter().map(|(_, instruction)| instruction).collect();
        Some(Self { function, ends, hits, steps, sets })
    }

    /// For each set, what its fields count.
    pub fn rows(&self) -> impl Iterator<Item = Vec<Group>> {
        self.sets.iter().map(groups_of)
    }

    /// Replaces the hits. `destination` gets each of the [rows](Self::rows).
    pub fn emit(&self, language: Language, mut destination: impl FnMut(&[Group]) -> Destination) {
        let (module, warp) = (self.function.module(), Warp::of(self.function, language));
        let entry = Builder::before(self.function.first_statement());
        let (mut all, mut shared) = (Vec::new(), Vec::new());
        for set in &self.sets {
            let to = destination(&groups_of(set));
            let write = |at: &Builder, values: &[Value]| warp.write_out(at, set, values, &to);
            let ty = module.int(if set.packing == Packing::Wide { 64 } else { 32 });
            if let ([field], &[flush], None) = (&set.fields[..], &set.flushes[..], set.guard)
                && let [(node, amount)] = field.adds[..]
                && node == flush
            {
                let at = Builder::before(self.ends[node]);
                write(&at, &[self.amount(&at, amount, ty.zero())]);
                continue;
            }
            let words = if set.is_brief { &mut shared } else { &mut Vec::new() };
            while words.len() < set.words() {
                words.push(entry.alloca(ty, 8));
                entry.store(ty.zero(), words[words.len() - 1]);
                all.extend(words.last());
            }
            self.keep(set, &words[..set.words()], ty.zero(), write);
        }
        self.hits.iter().for_each(|instruction| instruction.erase_instruction());
        Value::promote(&all);
    }

    /// `words` are the set's stack slots, and `zero` has their type.
    fn keep(
        &self,
        set: &Promoted,
        words: &[Value],
        zero: Value,
        write: impl Fn(&Builder, &[Value]),
    ) {
        let ty = zero.ty();
        let load = |at: &Builder| Vec::from_iter(words.iter().map(|&word| at.load(ty, word)));
        let flush = |at: Builder| {
            write(&at, &load(&at));
            words.iter().for_each(|&word| at.store(zero, word));
        };
        for (index, field) in set.fields.iter().enumerate() {
            let (word, shift) = set.place(index);
            for &(node, amount) in &field.adds {
                let at = Builder::before(self.ends[node]);
                let step = at.multiply(self.amount(&at, amount, zero), ty.constant(1 << shift));
                at.store(at.add(at.load(ty, words[word]), step), words[word]);
            }
        }
        if let Some(header) = set.guard {
            let at = Builder::before(self.ends[header]);
            let any = load(&at).into_iter().fold(zero, |any, word| at.or(word, any));
            let is_full = at.is_nonzero(at.and(any, ty.constant(set.guard_bits())));
            flush(Builder::rarely_before(self.ends[header], is_full));
        }
        set.flushes.iter().for_each(|&node| flush(Builder::before(self.ends[node])));
    }

    /// In the type of `like`.
    fn amount(&self, at: &Builder, amount: Amount, like: Value) -> Value {
        match amount {
            Amount::Fixed(step) => like.ty().constant(step),
            Amount::OfSite { site, .. } => {
                let (step, times) = self.steps[site];
                at.multiply(at.resize(step, like.ty()), like.ty().constant(times))
            }
        }
    }
}

fn groups_of(set: &Promoted) -> Vec<Group> {
    set.fields.iter().map(|field| field.group.clone()).collect()
}

/// The function's nodes, their last instructions, and each hit with its node. A stop ends a node.
fn nodes_of(
    function: Global,
    stops: &Stops,
    is_hit: impl Fn(Value) -> bool,
) -> (Vec<Node>, Vec<Value>, Vec<(usize, Value)>) {
    let most_trips = function.simplify_loops();
    let (mut nodes, mut ends, mut hits) = (Vec::new(), Vec::new(), Vec::new());
    let (mut first_node, mut last_node) = (HashMap::new(), Vec::new());
    for block in function.blocks() {
        first_node.insert(block, nodes.len());
        let most_trips = most_trips.get(&block).copied();
        let mut node = Node { is_entry: nodes.is_empty(), most_trips, ..Node::default() };
        let mut end = block.terminator();
        for instruction in block.instructions() {
            if is_hit(instruction) {
                hits.push((nodes.len(), instruction));
            } else if instruction.is_must_tail_call() {
                // Nothing may stand between it and the `ret`, so the block ends here.
                end = instruction;
                break;
            } else if stops.contains(instruction) {
                nodes.push(Node { is_exit: true, ..node });
                ends.push(instruction);
                node = Node { is_entry: true, ..Node::default() };
            }
        }
        last_node.push((block, nodes.len()));
        nodes.push(Node { is_exit: block.terminator().opcode() == "ret", ..node });
        ends.push(end);
    }
    for (block, node) in last_node {
        nodes[node].successors = block.successors().iter().map(|next| first_node[next]).collect();
    }
    (nodes, ends, hits)
}

/// The largest that a step can be, where its instruction shows that.
fn most_of(step: Value) -> u64 {
    let constant = |value: Value| value.as_integer().unwrap_or(u64::MAX);
    match (step.opcode(), &step.operands()[..]) {
        ("zext", [narrow]) => match narrow.ty().shape() {
            Shape::Integer { bits } => (1 << bits) - 1,
            _ => u64::MAX,
        },
        ("select", &[_, one, other]) => constant(one).max(constant(other)),
        _ => constant(step),
    }
}
