//! Deciding which sets a function has, and where it writes them out.
//!
//! A loop's counts are *kept* until it ends, in the widest fields that the budget allows. All
//! others are *brief*: those of neighbouring nodes are written out where their paths meet.

use std::collections::BTreeMap;
use std::mem;

use super::derive::{self, Weights};
use super::flow::Flow;
use super::promoted::{Amount, Field, Group, Packing, Promoted};

/// One place in the code that adds to a counter.
#[derive(Clone, Copy)]
pub struct Site {
    pub node: usize,
    pub counter: u32,
    pub amount: Amount,
}

/// How many registers a function's counts may take at a time.
#[derive(Clone, Copy)]
pub struct Budget {
    pub kept: usize,
    pub brief: usize,
}

impl Budget {
    pub const USUAL: Self = Self { kept: 16, brief: 4 };
    /// Where nothing would stop a kernel from growing past what its launch allows.
    pub const SMALL: Self = Self { kept: 4, brief: 1 };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// Each count is that of one counter.
    None,
    /// The counters are worked out later, from fewer counts.
    InSlots,
}

/// For each node, what it adds.
type Adds = Vec<Vec<(Group, Amount)>>;

pub fn plan(flow: &Flow, sites: &[Site], sharing: Sharing, budget: Budget) -> Vec<Promoted> {
    let mut planner = Planner { flow, adds: adds(flow, sites, sharing), sets: Vec::new() };
    for number in (0..flow.loops.len()).filter(|&number| flow.loops[number].parent.is_none()) {
        planner.keep(number, budget.kept);
    }
    planner.write_out_the_rest(budget.brief);
    planner.sets
}

fn adds(flow: &Flow, sites: &[Site], sharing: Sharing) -> Adds {
    let mut adds = vec![Vec::new(); flow.nodes.len()];
    let mut fixed: BTreeMap<usize, Weights<u32>> = BTreeMap::new();
    for &Site { node, counter, amount } in sites.iter().filter(|it| flow.rank(it.node).is_some()) {
        match amount {
            Amount::Fixed(step) => {
                derive::add_scaled(fixed.entry(node).or_default(), &[(counter, step)].into(), 1)
            }
            _ => adds[node].push((Group::of_one(counter), amount)),
        }
    }
    if sharing == Sharing::InSlots {
        for (node, group) in derive::nodes_to_count(flow, &fixed) {
            adds[node].push((group, Amount::Fixed(1)));
        }
    } else {
        for (node, steps) in fixed {
            let each = |(counter, step)| (Group::of_one(counter), Amount::Fixed(step));
            adds[node].extend(steps.into_iter().map(each));
        }
    }
    adds
}

struct Planner<'a> {
    flow: &'a Flow,
    /// Those that no set has taken yet.
    adds: Adds,
    sets: Vec<Promoted>,
}

/// The counts of loops.
impl Planner<'_> {
    /// Returns the most registers that are in use at a time in the loop.
    fn keep(&mut self, number: usize, budget: usize) -> usize {
        let (flow, this) = (self.flow, &self.flow.loops[number]);
        if let Some(used) = self.keep_nodes(number, &this.nodes, budget) {
            return used;
        }
        // Inner loops run more often, so they go first.
        let inner = this.children.iter().map(|&child| self.keep(child, budget)).max().unwrap_or(0);
        let mut own = this.nodes.clone();
        own.retain(|&node| flow.loop_of(node) == Some(number) && !self.adds[node].is_empty());
        loop {
            match self.keep_nodes(number, &own, budget - inner) {
                Some(used) => return inner + used,
                None => own.truncate(own.len() * 3 / 4),
            }
        }
    }

    /// Takes all that `nodes` add, or nothing.
    fn keep_nodes(&mut self, number: usize, nodes: &[usize], budget: usize) -> Option<usize> {
        let mut fields: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &node in nodes {
            for (group, amount) in &self.adds[node] {
                fields.entry((self.flow.loop_of(node), group)).or_default().push((node, *amount));
            }
        }
        if fields.is_empty() {
            return Some(0);
        }
        let fields = fields.into_iter().map(|((_, it), adds)| Field { group: it.clone(), adds });
        let fields: Vec<_> = fields.collect();
        let flushes = self.ends_of(number, fields.len())?;
        // Narrow fields are slower, but registers cost too: fewer warps fit on the GPU.
        let (sets, used) = [(32, 6), (16, 10), (8, budget)].iter().find_map(|&(width, most)| {
            let sets = self.pack(number, &fields, width, &flushes);
            let used = sets.iter().map(Promoted::registers).sum();
            (used <= budget.min(most)).then_some((sets, used))
        })?;
        self.sets.extend(sets);
        nodes.iter().for_each(|&node| self.adds[node].clear());
        Some(used)
    }

    /// Where a loop's fields are written out. Nothing if there is no such place, or too many.
    fn ends_of(&self, number: usize, fields: usize) -> Option<Vec<usize>> {
        /// Each place is a copy of the code that writes the fields.
        const FEW: usize = 4;
        let this = &self.flow.loops[number];
        let joint = self.flow.post_dominator(this.exits.iter().copied());
        match joint.filter(|&node| self.flow.depth(node) < this.depth) {
            _ if !self.flow.reaches_exit(this.header) => None,
            Some(node) => Some(vec![node]),
            None => (this.exits.len().min(fields) <= FEW).then(|| this.exits.clone()),
        }
    }

    fn pack(
        &self,
        number: usize,
        fields: &[Field],
        width: u32,
        flushes: &[usize],
    ) -> Vec<Promoted> {
        let set = |fields, packing, guard| Promoted {
            fields,
            packing,
            guard,
            flushes: flushes.to_vec(),
            is_brief: false,
        };
        let (mut sets, mut by_guard) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for field in fields.iter().cloned() {
            match self.bound(&field, number, width) {
                // A plain add of 64 bits beats a check, and LLVM can turn it into a trip count.
                Some(Bound::Guarded(_)) if width == 32 => {
                    sets.push(set(vec![field], Packing::Wide, None))
                }
                Some(Bound::AtMost(most)) if width == 32 => {
                    let packing = Packing::roomy_for(most).unwrap_or(Packing::Tight(32));
                    sets.push(set(vec![field], packing, None));
                }
                Some(Bound::Guarded(header)) => {
                    by_guard.entry(Some(header)).or_default().push(field)
                }
                Some(Bound::AtMost(_)) => by_guard.entry(None).or_default().push(field),
                None => sets.push(set(vec![field], Packing::Wide, None)),
            }
        }
        for (guard, fields) in by_guard {
            let filling_a_word = 32 / fields.len().next_power_of_two() as u32;
            sets.push(set(fields, Packing::Tight(width.max(filling_a_word)), guard));
        }
        sets
    }

    /// What keeps a field within `width` bits until loop `outermost` ends. Nothing if one trip is too much.
    fn bound(&self, field: &Field, outermost: usize, width: u32) -> Option<Bound> {
        let half = 1 << (width - 1);
        let mut most = Some(field.most_in_a_pass()).filter(|&most| most <= half)?;
        let mut number = self.flow.loop_of(field.adds[0].0)?;
        loop {
            let this = &self.flow.loops[number];
            match this.most_trips.and_then(|trips| trips.checked_mul(most)) {
                Some(total) if number == outermost && total < 2 * half => {
                    return Some(Bound::AtMost(total));
                }
                Some(total) if number != outermost && total <= half => {
                    (most, number) = (total, this.parent?)
                }
                _ => return Some(Bound::Guarded(this.header)),
            }
        }
    }
}

enum Bound {
    AtMost(u64),
    /// By a check at this header.
    Guarded(usize),
}

/// The other counts.
impl Planner<'_> {
    fn write_out_the_rest(&mut self, budget: usize) {
        let (mut narrow, mut wide) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for &node in &self.flow.order {
            for (group, amount) in mem::take(&mut self.adds[node]) {
                match Packing::roomy_for(amount.most()) {
                    Some(_) => narrow.push((node, group, amount)),
                    None => wide.entry(group.clone()).or_default().push((node, group, amount)),
                }
            }
        }
        self.write_out(&narrow, budget, true);
        // Each of these has registers of its own, so only a few may wait.
        let each = if wide.len() <= budget { 2 } else { 0 };
        wide.values().for_each(|adds| self.write_out(adds, each, false));
    }

    /// Cuts `adds`, which are in the flow's order, into runs that each make one set.
    fn write_out(&mut self, mut adds: &[(usize, Group, Amount)], budget: usize, is_brief: bool) {
        while !adds.is_empty() {
            let (length, flush, packing) = self.longest_run(adds, budget);
            let mut fields: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (node, group, amount) in adds.split_off(..length).expect("it is a part of them") {
                fields.entry(group.clone()).or_default().push((*node, *amount));
            }
            let fields = fields.into_iter().map(|(group, adds)| Field { group, adds }).collect();
            let is_brief = is_brief && packing != Packing::Wide;
            self.sets.push(Promoted {
                fields,
                packing,
                guard: None,
                flushes: vec![flush],
                is_brief,
            });
        }
    }

    /// A run ends where its paths meet, with no later add before that.
    fn longest_run(
        &self,
        adds: &[(usize, Group, Amount)],
        budget: usize,
    ) -> (usize, usize, Packing) {
        /// Looking further from each add would be quadratic.
        const LONGEST: usize = 256;
        let (flow, (first, _, amount)) = (self.flow, &adds[0]);
        let packing_for = |most| Packing::roomy_for(most).unwrap_or(Packing::Wide);
        let mut best = (1, *first, packing_for(amount.most()));
        let (mut totals, mut most, mut flush) = (BTreeMap::<_, u64>::new(), 0, *first);
        for (index, (node, group, amount)) in adds.iter().take(LONGEST).enumerate() {
            let total = totals.entry(group).or_default();
            *total = total.saturating_add(amount.most());
            most = most.max(*total);
            let packing = packing_for(most);
            let fits = packing.registers(totals.len()) <= budget
                && (packing != Packing::Wide || totals.len() == 1);
            match flow.post_dominator([flush, *node]) {
                Some(it) if fits && flow.loop_of(it) == flow.loop_of(*first) => flush = it,
                _ => break,
            }
            if adds.get(index + 1).is_none_or(|(next, ..)| flow.rank(*next) >= flow.rank(flush)) {
                best = (index + 1, flush, packing);
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::super::flow::{Node, graph};
    use super::*;

    fn plan_for(nodes: Vec<Node>) -> Vec<Promoted> {
        let site = |node| Site { node, counter: node as u32, amount: Amount::Fixed(1) };
        let sites: Vec<_> = (0..nodes.len()).map(site).collect();
        plan(&Flow::new(nodes), &sites, Sharing::InSlots, Budget::USUAL)
    }

    /// Node 0, then branches that each may skip a node, then the last.
    fn branches(count: usize, is_loop: bool) -> Vec<Node> {
        let mut successors: Vec<Vec<_>> =
            (0..=2 * count).map(|node| (node + 1..=node + 1 + node % 2).collect()).collect();
        successors.push([2 * count + 2].into_iter().chain(is_loop.then_some(1)).collect());
        successors.push(Vec::new());
        graph(&Vec::from_iter(successors.iter().map(Vec::as_slice)))
    }

    #[test]
    fn forty_branches_in_a_loop_take_eleven_registers() {
        let kept: Vec<_> =
            plan_for(branches(40, true)).into_iter().filter(|it| !it.is_brief).collect();
        assert_eq!((kept.len(), kept[0].fields.len(), kept[0].registers()), (1, 41, 11));
    }

    #[test]
    fn a_longer_loop_stays_within_the_budget() {
        let sets = plan_for(branches(1000, true));
        let (brief, kept): (Vec<_>, Vec<_>) = sets.iter().partition(|it| it.is_brief);
        assert!(kept.iter().map(|it| it.registers()).sum::<usize>() <= Budget::USUAL.kept);
        assert!(brief.len() < 60 && brief.iter().all(|it| it.registers() <= Budget::USUAL.brief));
    }

    #[test]
    fn a_loop_that_can_be_left_anywhere_is_not_written_out_everywhere() {
        let mut nodes = branches(100, true);
        for node in (2..200).step_by(2) {
            let exit = nodes.len();
            nodes[node].successors.push(exit);
            nodes.push(Node { is_exit: true, ..Node::default() });
        }
        let code = |it: &Promoted| it.fields.len() * it.flushes.len();
        assert!(plan_for(nodes).iter().map(code).sum::<usize>() < 1000);
    }

    #[test]
    fn straight_code_is_written_out_twenty_counts_at_a_time() {
        assert_eq!(plan_for(branches(99, false)).len(), 5);
    }
}
