//! Cycles in a control-flow graph or a call graph.

use std::collections::HashMap;
use std::hash::Hash;

use petgraph::Graph;
use petgraph::algo::kosaraju_scc;

/// The strongly connected components that hold a cycle. An edge to what is not a node is ignored.
pub fn cycles<N: Copy + Eq + Hash>(nodes: impl IntoIterator<Item = (N, Vec<N>)>) -> Vec<Vec<N>> {
    let (nodes, mut graph) = (Vec::from_iter(nodes), Graph::<N, ()>::new());
    let indices: HashMap<_, _> = nodes.iter().map(|&(it, _)| (it, graph.add_node(it))).collect();
    for (node, successors) in &nodes {
        for &successor in successors.iter().filter_map(|it| indices.get(it)) {
            graph.add_edge(indices[node], successor, ());
        }
    }
    let mut components = kosaraju_scc(&graph);
    components.retain(|it| it.len() > 1 || graph.contains_edge(it[0], it[0]));
    components.into_iter().map(|it| it.into_iter().map(|index| graph[index]).collect()).collect()
}
