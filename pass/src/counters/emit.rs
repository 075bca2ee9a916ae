//! From a function's IR to a plan, and from the plan back to IR.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use devshadow_formats::manifest::Language;

use super::Stops;
use super::account::{Account, Amount, Group, Packing};
use super::flow::{Flow, Node};
use super::plan::{self, Budget, Sharing, Site};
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
    function: Global,
    /// The last instruction of each node: a terminator, a stop, or a `musttail` call.
    ends: Vec<Value>,
    /// The instructions that count.
    hits: Vec<Value>,
    /// Each step that is not a constant, and how many of its node's hits add it to the same counter.
    steps: Vec<(Value, u64)>,
    accounts: Vec<Account>,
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
        let accounts = plan::plan(&Flow::new(nodes), &sites, sharing, budget);
        let hits = placed.into_iter().map(|(_, instruction)| instruction).collect();
        Some(Self { function, ends, hits, steps, accounts })
    }

    /// For each account, what its fields count.
    pub fn rows(&self) -> impl Iterator<Item = Vec<Group>> {
        self.accounts.iter().map(groups_of)
    }

    /// The nodes after which the thread meets no stop in this function.
    pub fn nodes_past_stops(&self, stops: &Stops) -> HashSet<usize> {
        let mut predecessors = HashMap::<_, Vec<_>>::new();
        for block in self.function.blocks() {
            block
                .successors()
                .into_iter()
                .for_each(|it| predecessors.entry(it).or_default().push(block));
        }
        let at_stops = self.ends.iter().filter(|&&end| stops.contains(end));
        let (mut pending, mut before_stops) =
            (Vec::from_iter(at_stops.map(|it| it.block())), HashSet::new());
        while let Some(block) = pending.pop() {
            let earlier = predecessors.remove(&block).unwrap_or_default();
            before_stops.extend(earlier.iter().copied());
            pending.extend(earlier);
        }
        let is_past = |end: Value| !stops.contains(end) && !before_stops.contains(&end.block());
        (0..self.ends.len()).filter(|&node| is_past(self.ends[node])).collect()
    }

    /// Replaces the hits. `destination` gets each of the [rows](Self::rows). What the `unhurried`
    /// nodes write out need only have arrived when the kernel ends.
    pub fn emit(
        &self,
        language: Language,
        unhurried: &HashSet<usize>,
        mut destination: impl FnMut(&[Group]) -> Destination,
    ) {
        let (module, warp) = (self.function.module(), Warp::of(self.function, language));
        let entry = Builder::before(self.function.first_statement());
        let (mut all, mut shared) = (Vec::new(), Vec::new());
        for account in &self.accounts {
            let direct = destination(&groups_of(account));
            let funnelled = LazyCell::new(|| direct.funnelled(module, language));
            let write = |node, at: &Builder, values: &[Value]| {
                let to = unhurried.contains(&node).then(|| funnelled.as_ref()).flatten();
                warp.write_out(at, account, values, to.unwrap_or(&direct));
            };
            let ty = module.int(if account.packing == Packing::Wide { 64 } else { 32 });
            if let ([field], &[flush], None) =
                (&account.fields[..], &account.flushes[..], account.guard)
                && let [(node, amount)] = field.adds[..]
                && node == flush
            {
                let at = Builder::before(self.ends[node]);
                write(node, &at, &[self.amount(&at, amount, ty.zero())]);
                continue;
            }
            let words = if account.is_brief { &mut shared } else { &mut Vec::new() };
            while words.len() < account.words() {
                words.push(entry.alloca(ty, 8));
                entry.store(ty.zero(), words[words.len() - 1]);
                all.extend(words.last());
            }
            self.keep(account, &words[..account.words()], ty.zero(), write);
        }
        self.hits.iter().for_each(|instruction| instruction.erase_instruction());
        Value::promote(&all);
    }

    /// `words` are the account's stack slots, and `zero` has their type.
    fn keep(
        &self,
        account: &Account,
        words: &[Value],
        zero: Value,
        write: impl Fn(usize, &Builder, &[Value]),
    ) {
        let ty = zero.ty();
        let load = |at: &Builder| Vec::from_iter(words.iter().map(|&word| at.load(ty, word)));
        let flush = |node, at: Builder| {
            write(node, &at, &load(&at));
            words.iter().for_each(|&word| at.store(zero, word));
        };
        for (index, field) in account.fields.iter().enumerate() {
            let (word, shift) = account.place(index);
            for &(node, amount) in &field.adds {
                let at = Builder::before(self.ends[node]);
                let step = at.multiply(self.amount(&at, amount, zero), ty.constant(1 << shift));
                at.store(at.add(at.load(ty, words[word]), step), words[word]);
            }
        }
        if let Some(header) = account.guard {
            let at = Builder::before(self.ends[header]);
            let any = load(&at).into_iter().fold(zero, |any, word| at.or(word, any));
            let is_full = at.is_nonzero(at.and(any, ty.constant(account.guard_bits())));
            flush(header, Builder::rarely_before(self.ends[header], is_full));
        }
        account.flushes.iter().for_each(|&node| flush(node, Builder::before(self.ends[node])));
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

fn groups_of(account: &Account) -> Vec<Group> {
    account.fields.iter().map(|field| field.group.clone()).collect()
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
