//! What a control-flow graph says about how often its nodes run.

use std::collections::{BTreeSet, HashSet};

use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::Reversed;

/// A run of instructions that a thread finishes once it has started. Node 0 is the entry.
#[derive(Clone, Default)]
pub struct Node {
    pub successors: Vec<usize>,
    /// The thread may leave the function at its end.
    pub exits: bool,
}

pub struct Flow {
    nodes: Vec<Node>,
    exits: Vec<usize>,
    in_cycle: Vec<bool>,
    before: Dominators<NodeIndex>,
    after: Dominators<NodeIndex>,
    /// A node of our own that follows every exit.
    end: usize,
}

impl Flow {
    pub fn new(nodes: &[Node]) -> Self {
        let end = nodes.len();
        let mut graph = DiGraph::<(), ()>::new();
        (0..=end).for_each(|_| _ = graph.add_node(()));
        for (from, node) in nodes.iter().enumerate() {
            for &to in node.successors.iter().chain(node.exits.then_some(&end)) {
                graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
            }
        }
        let mut in_cycle = vec![false; end + 1];
        for group in kosaraju_scc(&graph) {
            if group.len() > 1 || graph.contains_edge(group[0], group[0]) {
                group.iter().for_each(|node| in_cycle[node.index()] = true);
            }
        }
        Self {
            nodes: nodes.to_vec(),
            exits: (0..end).filter(|&node| nodes[node].exits).collect(),
            in_cycle,
            before: simple_fast(&graph, NodeIndex::new(0)),
            after: simple_fast(Reversed(&graph), NodeIndex::new(end)),
            end,
        }
    }

    pub fn repeats(&self, node: usize) -> bool {
        self.in_cycle[node]
    }

    /// False where a thread can only trap or spin.
    pub fn reaches_exit(&self, node: usize) -> bool {
        self.next(node).is_some()
    }

    /// The immediate post-dominator.
    fn next(&self, node: usize) -> Option<usize> {
        self.after.immediate_dominator(NodeIndex::new(node)).map(NodeIndex::index)
    }

    /// For each node, the first one that runs exactly as often; often itself.
    ///
    /// Two nodes outside all cycles do if one dominates the other, which post-dominates it.
    pub fn leaders(&self) -> Vec<usize> {
        let dominator =
            |node| self.before.immediate_dominator(NodeIndex::new(node)).map(NodeIndex::index);
        let twin_after = |&node: &usize| {
            self.next(node).filter(|&next| next != self.end && dominator(next) == Some(node))
        };
        let starts_chain =
            |&node: &usize| dominator(node).is_none_or(|above| twin_after(&above) != Some(node));
        let mut leaders: Vec<_> = (0..self.end).collect();
        for start in (0..self.end).filter(starts_chain) {
            let mut chain =
                std::iter::successors(Some(start), twin_after).filter(|&node| !self.repeats(node));
            if let Some(leader) = chain.next() {
                chain.for_each(|node| leaders[node] = leader);
            }
        }
        leaders
    }

    /// Exits that include the first on every way on from `nodes`; nothing if that takes more than `most`.
    pub fn next_exits(&self, nodes: &[usize], most: usize) -> Option<Vec<usize>> {
        /// Searching further for each of a function's sums would be quadratic.
        const FURTHEST: usize = 1000;
        let (mut pending, mut seen) = (nodes.to_vec(), HashSet::<_>::from_iter(nodes.to_vec()));
        let mut exits = BTreeSet::new();
        while let Some(node) = pending.pop() {
            if exits.len() > most || seen.len() > nodes.len() + FURTHEST {
                return (self.exits.len() <= most).then(|| self.exits.clone());
            }
            match &self.nodes[node] {
                Node { exits: true, .. } => _ = exits.insert(node),
                Node { successors, .. } => {
                    pending.extend(successors.iter().filter(|&&next| seen.insert(next)));
                }
            }
        }
        (exits.len() <= most).then(|| exits.into_iter().collect())
    }

    /// The first node that a thread passes exactly once after it is done with all
    /// of `nodes`; nothing if there is none short of the exits.
    pub fn meeting_point(&self, nodes: &[usize]) -> Option<usize> {
        let onward = |node| std::iter::successors(Some(node), |&node| self.next(node));
        let common = nodes.iter().copied().reduce(|a, b| {
            // Both paths lead to the end, so walking them in step finds the meeting without seeing all of either.
            let (mut paths, mut seen) = ([onward(a), onward(b)], HashSet::new());
            let steps = (0..2 * (self.end + 1)).filter_map(|turn| paths[turn % 2].next());
            steps.into_iter().find(|&node| !seen.insert(node)).unwrap_or(self.end)
        })?;
        onward(common).find(|&node| !self.repeats(node)).filter(|&node| node != self.end)
    }
}

#[cfg(test)]
pub fn graph(successors: &[&[usize]]) -> Vec<Node> {
    let node = |successors: &&[usize]| Node {
        successors: successors.to_vec(),
        exits: successors.is_empty(),
    };
    successors.iter().map(node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_runs_as_often_as_its_fork_even_across_a_loop() {
        let flow = Flow::new(&graph(&[&[1, 2], &[2], &[3], &[3, 4], &[]]));
        assert_eq!(flow.leaders(), [0, 1, 0, 3, 0]);
    }

    #[test]
    fn sums_are_written_after_the_outermost_loop() {
        let flow = Flow::new(&graph(&[&[1], &[2], &[2, 3], &[1, 4], &[]]));
        assert_eq!(flow.meeting_point(&[2]), Some(4));
    }

    #[test]
    fn paths_with_their_own_exits_never_meet() {
        let flow = Flow::new(&graph(&[&[1, 2], &[], &[]]));
        assert_eq!(flow.meeting_point(&[1, 2]), None);
        assert_eq!(flow.meeting_point(&[1]), Some(1));
    }
}
