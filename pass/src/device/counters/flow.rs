//! What a control-flow graph says about how often its nodes run.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, Reversed};

/// A run of instructions that a thread finishes once it has started.
#[derive(Clone, Default)]
pub struct Node {
    /// Nothing if the thread leaves here, or traps.
    pub successors: Vec<usize>,
    /// Threads come in here: at the function's start, or back from a [stop](super::stops).
    pub is_entry: bool,
    pub is_exit: bool,
    /// If it heads a loop, the most times that it runs from one entry to the loop.
    pub most_trips: Option<u64>,
}

/// A cycle. Each of its nodes that is in no inner loop runs at most once between two runs of the header.
pub struct Loop {
    pub header: usize,
    pub most_trips: Option<u64>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// Those of inner loops too.
    pub nodes: Vec<usize>,
    pub depth: u32,
    /// The first nodes outside it.
    pub exits: Vec<usize>,
}

pub struct Flow {
    /// Without the edges that lead only to a trap: after one, nothing on the device can be read.
    pub nodes: Vec<Node>,
    /// The nodes whose counts can be read. Only a loop's way back goes against this order.
    pub order: Vec<usize>,
    pub loops: Vec<Loop>,
    rank: Vec<Option<usize>>,
    innermost: Vec<Option<usize>>,
    reaches_exit: Vec<bool>,
    /// The first node on every way on, if that comes before any exit or way back.
    next: Vec<Option<usize>>,
}

type Graph = DiGraph<(), ()>;

/// It has one more node than `nodes`, which follows the exits and precedes none.
fn graph_of(nodes: &[Node]) -> Graph {
    let mut graph = Graph::new();
    (0..=nodes.len()).for_each(|_| _ = graph.add_node(()));
    for (from, node) in nodes.iter().enumerate() {
        for &to in node.successors.iter().chain(node.is_exit.then_some(&nodes.len())) {
            graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
        }
    }
    graph
}

fn cycles(graph: &Graph) -> impl Iterator<Item = Vec<NodeIndex>> {
    let is_cycle = |it: &Vec<NodeIndex>| it.len() > 1 || graph.contains_edge(it[0], it[0]);
    kosaraju_scc(graph).into_iter().filter(is_cycle)
}

fn leading_to(graph: &Graph, goals: impl IntoIterator<Item = NodeIndex>) -> Vec<bool> {
    let (mut found, mut search) = (vec![false; graph.node_count()], Dfs::empty(Reversed(graph)));
    search.stack.extend(goals);
    while let Some(node) = search.next(Reversed(graph)) {
        found[node.index()] = true;
    }
    found
}

impl Flow {
    pub fn new(mut nodes: Vec<Node>) -> Self {
        let (graph, count) = (graph_of(&nodes), nodes.len());
        let end = NodeIndex::new(count);
        let is_read = leading_to(&graph, cycles(&graph).flatten().chain([end]));
        nodes.iter_mut().for_each(|node| node.successors.retain(|&next| is_read[next]));

        let (mut order, mut search) = (Vec::new(), DfsPostOrder::empty(&graph));
        for entry in (0..count).filter(|&node| nodes[node].is_entry) {
            search.move_to(NodeIndex::new(entry));
            order.extend(std::iter::from_fn(|| search.next(&graph)).map(NodeIndex::index));
        }
        order.retain(|&node| node < count && is_read[node]);
        order.reverse();
        let mut rank = vec![None; count];
        order.iter().enumerate().for_each(|(at, &node)| rank[node] = Some(at));

        let mut flow = Self {
            nodes,
            order,
            rank,
            loops: Vec::new(),
            innermost: vec![None; count],
            reaches_exit: leading_to(&graph, [end]),
            next: vec![None; count],
        };
        flow.find_loops();
        for node in flow.order.clone().into_iter().rev() {
            let successors = &flow.nodes[node].successors;
            if successors.iter().all(|&next| flow.rank(next) > flow.rank(node)) {
                flow.next[node] = flow.post_dominator(successors.iter().copied());
            }
        }
        flow
    }

    /// A loop's inner loops are the cycles that remain without its header.
    fn find_loops(&mut self) {
        let mut predecessors = vec![Vec::new(); self.nodes.len()];
        for &node in &self.order {
            self.nodes[node].successors.iter().for_each(|&next| predecessors[next].push(node));
        }
        let mut pending = vec![(None, self.order.clone())];
        while let Some((parent, members)) = pending.pop() {
            for mut nodes in self.cycles_among(&members) {
                nodes.sort_by_key(|&node| self.rank(node));
                let number = self.loops.len();
                nodes.iter().for_each(|&node| self.innermost[node] = Some(number));
                let is_outside = |node: &usize| self.innermost[*node] != Some(number);
                let has_side_door =
                    nodes[1..].iter().flat_map(|&node| &predecessors[node]).any(is_outside);
                let onward = nodes.iter().flat_map(|&node| &self.nodes[node].successors);
                let mut exits: Vec<_> = onward.copied().filter(is_outside).collect();
                exits.sort_unstable();
                exits.dedup();
                let depth = parent.map_or(1, |parent: usize| {
                    self.loops[parent].children.push(number);
                    self.loops[parent].depth + 1
                });
                pending.push((Some(number), nodes[1..].to_vec()));
                let (header, children) = (nodes[0], Vec::new());
                let most_trips = self.nodes[header].most_trips.filter(|_| !has_side_door);
                self.loops.push(Loop { header, most_trips, parent, children, nodes, depth, exits });
            }
        }
    }

    fn cycles_among(&self, members: &[usize]) -> Vec<Vec<usize>> {
        let numbers: HashMap<_, _> = members.iter().zip(0..).collect();
        let part = |&node: &usize| {
            let inside = self.nodes[node].successors.iter().filter_map(|next| numbers.get(next));
            Node { successors: inside.copied().collect(), ..Node::default() }
        };
        let graph = graph_of(&Vec::from_iter(members.iter().map(part)));
        cycles(&graph).map(|cycle| cycle.iter().map(|it| members[it.index()]).collect()).collect()
    }

    /// Its place in the order.
    pub fn rank(&self, node: usize) -> Option<usize> {
        self.rank[node]
    }

    pub fn loop_of(&self, node: usize) -> Option<usize> {
        self.innermost[node]
    }

    pub fn depth(&self, node: usize) -> u32 {
        self.innermost[node].map_or(0, |number| self.loops[number].depth)
    }

    /// False where a thread can only spin.
    pub fn reaches_exit(&self, node: usize) -> bool {
        self.reaches_exit[node]
    }

    /// The first node that a thread at any of `nodes` is sure to reach before it leaves the
    /// function or goes round a loop. It can be one of them.
    pub fn post_dominator(&self, nodes: impl IntoIterator<Item = usize>) -> Option<usize> {
        let mut nodes = nodes.into_iter();
        let first = nodes.next()?;
        nodes.try_fold(first, |mut one, mut other| {
            while one != other {
                let earlier = if self.rank(one) < self.rank(other) { &mut one } else { &mut other };
                *earlier = self.next[*earlier]?;
            }
            Some(one)
        })
    }
}

/// Node 0 is the entry, and a node with no successor is an exit.
#[cfg(test)]
pub fn graph(successors: &[&[usize]]) -> Vec<Node> {
    let node = |(number, successors): (usize, &&[usize])| Node {
        successors: successors.to_vec(),
        is_entry: number == 0,
        is_exit: successors.is_empty(),
        most_trips: None,
    };
    successors.iter().enumerate().map(node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_nest() {
        let flow = Flow::new(graph(&[&[1], &[2], &[2, 3], &[1, 4], &[]]));
        let outline = |it: &Loop| (it.header, it.parent, it.exits.clone());
        let loops: Vec<_> = flow.loops.iter().map(outline).collect();
        assert_eq!(loops, [(1, None, vec![4]), (2, Some(0), vec![3])]);
    }

    #[test]
    fn paths_meet_at_their_join_but_not_across_a_loop() {
        let flow = Flow::new(graph(&[&[1, 2], &[2], &[3], &[3, 4], &[]]));
        assert_eq!(flow.post_dominator([0, 1]), Some(2));
        assert_eq!(flow.post_dominator([2, 4]), None);
    }

    #[test]
    fn a_path_that_traps_keeps_none_from_meeting() {
        let mut nodes = graph(&[&[1, 2], &[], &[]]);
        assert_eq!(Flow::new(nodes.clone()).post_dominator([0, 2]), None);
        nodes[1].is_exit = false;
        assert_eq!(Flow::new(nodes).post_dominator([0, 2]), Some(2));
    }
}
