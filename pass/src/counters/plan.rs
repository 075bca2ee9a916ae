//! Deciding which sums a function keeps, and where it writes them out.

use std::collections::BTreeMap;

use super::flow::Flow;

/// One place in the code that adds to a counter.
#[derive(Clone, Copy)]
pub struct Site {
    pub node: usize,
    pub counter: u32,
    /// Nothing if it is computed at run time.
    pub step: Option<u64>,
}

/// Counters that rise together, each with what one unit of the sum is worth to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    pub counters: Vec<(u32, u64)>,
}

impl Group {
    pub fn of_one(counter: u32) -> Self {
        Self { counters: vec![(counter, 1)] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Fixed(u64),
    /// The step of the site with this index.
    OfSite(usize),
}

#[derive(Debug, PartialEq)]
pub struct Sum {
    pub group: Group,
    /// What each node adds.
    pub adds: Vec<(usize, Amount)>,
    pub flush: Flush,
    /// A whole warp's total fits in 32 bits.
    pub is_small: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Flush {
    /// Each add goes straight to memory.
    AtOnce,
    At(usize),
    AtExits(Vec<usize>),
}

/// With 64 lanes, this much for each still fits in 32 bits.
const SMALL: u64 = 1 << 25;

/// If `share` is set, counters that always rise together get one sum, which the host hands out.
pub fn plan(flow: &Flow, sites: &[Site], share: bool) -> Vec<Sum> {
    let leaders = flow.leaders();
    let mut adds: BTreeMap<Group, Vec<(usize, Amount)>> = BTreeMap::new();
    let mut fixed: BTreeMap<usize, BTreeMap<u32, u64>> = BTreeMap::new();
    for (index, site) in sites.iter().enumerate() {
        match site.step {
            None => adds
                .entry(Group::of_one(site.counter))
                .or_default()
                .push((site.node, Amount::OfSite(index))),
            Some(step) => {
                let total =
                    fixed.entry(leaders[site.node]).or_default().entry(site.counter).or_default();
                *total = total.wrapping_add(step);
            }
        }
    }
    for (node, steps) in fixed {
        if share {
            let counters = steps.into_iter().collect();
            adds.entry(Group { counters }).or_default().push((node, Amount::Fixed(1)));
        } else {
            for (counter, step) in steps {
                adds.entry(Group::of_one(counter)).or_default().push((node, Amount::Fixed(step)));
            }
        }
    }

    let mut sums = Vec::new();
    for (group, adds) in adds {
        let (ending, endless): (Vec<_>, Vec<_>) =
            adds.into_iter().partition(|&(node, _)| flow.reaches_exit(node));
        let nodes: Vec<_> = ending.iter().map(|&(node, _)| node).collect();
        let flush = match flow.meeting_point(&nodes) {
            Some(node) if nodes == [node] => Flush::AtOnce,
            Some(node) => Flush::At(node),
            None => {
                // Each place is a copy of the code that writes the sum, which only a loop repays.
                let most = if nodes.iter().any(|&node| flow.repeats(node)) { 16 } else { 2 };
                flow.next_exits(&nodes, most * nodes.len()).map_or(Flush::AtOnce, Flush::AtExits)
            }
        };
        for (adds, flush) in [(ending, flush), (endless, Flush::AtOnce)] {
            let most = adds.iter().try_fold(0, |total: u64, &(node, amount)| match amount {
                Amount::Fixed(step) if !flow.repeats(node) => total.checked_add(step),
                _ => None,
            });
            let (group, is_small) = (group.clone(), most.is_some_and(|most| most <= SMALL));
            sums.extend((!adds.is_empty()).then_some(Sum { group, adds, flush, is_small }));
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::super::flow::{Node, graph};
    use super::*;

    /// A path from the entry to an exit, if one is found soon.
    fn walk(dice: &mut Rng, nodes: &[Node]) -> Option<Vec<usize>> {
        let mut path = vec![0];
        while path.len() < 100 {
            let node = &nodes[*path.last()?];
            let ways = node.successors.len() + usize::from(node.exits);
            match node.successors.get(dice.usize(..ways.max(1))) {
                Some(&next) => path.push(next),
                None => return node.exits.then_some(path),
            }
        }
        None
    }

    /// What reaches memory when one thread takes `path`.
    fn follow(sums: &[Sum], path: &[usize]) -> [u64; 4] {
        let mut counts = [0; 4];
        for sum in sums {
            let (mut register, mut written) = (0, 0);
            for &at in path {
                let amounts = sum.adds.iter().filter(|(node, _)| *node == at);
                register += amounts
                    .map(|(_, amount)| if let Amount::Fixed(step) = amount { *step } else { 7 })
                    .sum::<u64>();
                match &sum.flush {
                    Flush::At(node) if *node == at => written += register,
                    Flush::AtOnce => written += std::mem::take(&mut register),
                    Flush::AtExits(exits) if exits.contains(&at) => {
                        written += std::mem::take(&mut register)
                    }
                    _ => {}
                }
            }
            sum.group
                .counters
                .iter()
                .for_each(|&(counter, weight)| counts[counter as usize] += written * weight);
        }
        counts
    }

    #[test]
    fn counts_are_exact_on_any_path_through_any_graph() {
        let (mut dice, mut paths) = (Rng::with_seed(1), 0);
        for round in 0..3000 {
            let size = dice.usize(2..=10);
            let mut node = |_| Node {
                successors: (0..dice.usize(..3)).map(|_| dice.usize(1..size)).collect(),
                exits: dice.usize(..4) == 0,
            };
            let nodes: Vec<_> = (0..size).map(&mut node).collect();
            let mut site = |_| Site {
                node: dice.usize(..size),
                counter: dice.u32(..4),
                step: [Some(1), Some(1), Some(3), None][dice.usize(..4)],
            };
            let sites: Vec<_> = (0..8).map(&mut site).collect();
            let sums = plan(&Flow::new(&nodes), &sites, round % 2 == 0);
            for path in (0..10).filter_map(|_| walk(&mut dice, &nodes)) {
                let mut expected = [0; 4];
                for site in &sites {
                    let visits = path.iter().filter(|&&node| node == site.node).count() as u64;
                    expected[site.counter as usize] += visits * site.step.unwrap_or(7);
                }
                assert_eq!(follow(&sums, &path), expected, "round {round}, path {path:?}");
                paths += 1;
            }
        }
        assert!(paths > 5000);
    }

    #[test]
    fn the_places_that_write_a_sum_do_not_grow_with_the_function() {
        // A chain in which each even node may skip the barrier that follows it.
        let link = |node: usize| Node {
            successors: (node + 1..=node + 2 - node % 2).filter(|&next| next < 200).collect(),
            exits: node % 2 == 1,
        };
        let nodes: Vec<_> = (0..200).map(link).collect();
        let sites: Vec<_> =
            (0..200).map(|node| Site { node, counter: node as u32, step: None }).collect();
        let places =
            |sum: &Sum| if let Flush::AtExits(exits) = &sum.flush { exits.len() } else { 1 };
        assert!(plan(&Flow::new(&nodes), &sites, false).iter().all(|sum| places(sum) <= 2));
    }

    #[test]
    fn counters_of_inlined_calls_share_one_update() {
        let sites =
            [(0, 0), (0, 1), (2, 1)].map(|(node, counter)| Site { node, counter, step: Some(1) });
        let sums = plan(&Flow::new(&graph(&[&[1, 2], &[2], &[]])), &sites, true);
        assert_eq!(sums.len(), 1);
        assert_eq!(
            (&sums[0].group.counters[..], &sums[0].flush),
            (&[(0, 1), (1, 2)][..], &Flush::AtOnce)
        );
    }
}
