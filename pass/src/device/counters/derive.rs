//! Leaving out the counts that follow from others.
//!
//! As many threads leave a junction of the graph as come to it. Take each node as an edge from
//! the junction before it to the one after: the counts of a spanning tree's edges then follow
//! from those of the rest (Knuth and Stevenson, 1973). The tree gets the nodes that run most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;

use super::flow::Flow;
use super::promoted::Group;

/// Numbers, each with a weight. Weights wrap, so one can stand for a subtraction.
pub type Weights<K> = BTreeMap<K, u64>;

/// A node whose count would take more terms is counted itself, which keeps manifests linear.
const MOST_TERMS: usize = 8;

pub fn add_scaled<K: Ord + Copy>(sum: &mut Weights<K>, terms: &Weights<K>, factor: u64) {
    for (&key, weight) in terms {
        let total = sum.get(&key).unwrap_or(&0).wrapping_add(weight.wrapping_mul(factor));
        _ = if total == 0 { sum.remove(&key) } else { sum.insert(key, total) };
    }
}

/// From what one run of each node adds to each counter, the nodes to count and what each run is worth.
pub fn nodes_to_count(flow: &Flow, steps: &BTreeMap<usize, Weights<u32>>) -> Vec<(usize, Group)> {
    let mut worth: BTreeMap<usize, Weights<u32>> = BTreeMap::new();
    for (node, terms) in counts_in_terms_of_others(flow, steps.keys().copied().collect()) {
        for (counted, factor) in terms {
            add_scaled(worth.entry(counted).or_default(), &steps[&node], factor);
        }
    }
    worth.retain(|_, counters| !counters.is_empty());
    worth.into_iter().map(|(node, it)| (node, Group { counters: Vec::from_iter(it) })).collect()
}

/// For each node, the junctions before and after it; and the one that stands for all outside the function.
fn junctions(flow: &Flow, wanted: &[usize]) -> (Vec<[usize; 2]>, usize) {
    let outside = 2 * flow.nodes.len();
    let mut joined = UnionFind::new(outside + 1);
    for &node in &flow.order {
        let (this, before, after) = (&flow.nodes[node], 2 * node, 2 * node + 1);
        this.successors.iter().for_each(|next| _ = joined.union(after, 2 * next));
        // Threads that spin never leave, so there the sums do not hold.
        let spins = !flow.reaches_exit(node);
        let ties = [
            (this.is_entry || spins, before, outside),
            (this.is_exit || spins, after, outside),
            (wanted.binary_search(&node).is_err(), before, after),
        ];
        ties.into_iter().filter(|it| it.0).for_each(|(_, one, other)| _ = joined.union(one, other));
    }
    let labels = joined.into_labeling();
    (labels.as_chunks().0.to_vec(), labels[outside])
}

fn counts_in_terms_of_others(flow: &Flow, mut wanted: Vec<usize>) -> Vec<(usize, Weights<usize>)> {
    const MINUS: u64 = u64::MAX;
    let (ends, outside) = junctions(flow, &wanted);
    let size = 2 * ends.len() + 1;
    wanted.sort_by_key(|&node| Reverse((flow.depth(node), flow.rank(node))));

    // What comes to each junction less what leaves it, by the edges that are known so far.
    let mut surplus = vec![Weights::new(); size];
    let (mut tree, mut edges_at, mut counts) = (UnionFind::new(size), vec![vec![]; size], vec![]);
    let itself = |node| Weights::from([(node, 1)]);
    let mut settle = |surplus: &mut [Weights<usize>], node: usize, terms: Weights<usize>| {
        add_scaled(&mut surplus[ends[node][0]], &terms, MINUS);
        add_scaled(&mut surplus[ends[node][1]], &terms, 1);
        counts.push((node, terms));
    };
    for node in wanted {
        match tree.union(ends[node][0], ends[node][1]) {
            true => ends[node].iter().for_each(|&end| edges_at[end].push(node)),
            false => settle(&mut surplus, node, itself(node)),
        }
    }

    let (mut pending, mut from_root) = (vec![(outside, None)], Vec::new());
    while let Some((junction, way_in)) = pending.pop() {
        from_root.extend(way_in.map(|node| (junction, node)));
        for &node in edges_at[junction].iter().filter(|&&node| Some(node) != way_in) {
            pending.push((ends[node][usize::from(ends[node][0] == junction)], Some(node)));
        }
    }
    for (junction, node) in from_root.into_iter().rev() {
        let (mut terms, sign) = (Weights::new(), if ends[node][0] == junction { 1 } else { MINUS });
        add_scaled(&mut terms, &surplus[junction], sign);
        settle(&mut surplus, node, if terms.len() > MOST_TERMS { itself(node) } else { terms });
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::super::flow::graph;
    use super::*;

    #[test]
    fn a_diamond_takes_two_counts() {
        let flow = Flow::new(graph(&[&[1, 2], &[3], &[3], &[]]));
        let steps = (0..4).map(|node| (node, Weights::from([(node as u32, 1)]))).collect();
        assert_eq!(nodes_to_count(&flow, &steps).len(), 2);
    }

    #[test]
    fn the_blocks_of_a_loop_that_always_run_share_one_count() {
        let flow = Flow::new(graph(&[&[1], &[2, 3], &[3], &[1, 4], &[]]));
        let steps = [1, 3].map(|node| (node, Weights::from([(node as u32, 1)]))).into();
        assert_eq!(nodes_to_count(&flow, &steps), [(1, Group { counters: vec![(1, 1), (3, 1)] })]);
    }
}
