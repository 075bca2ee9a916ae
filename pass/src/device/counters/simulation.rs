//! Running plans for random graphs, bit for bit as a thread would.

use fastrand::Rng;

use super::flow::{Flow, Node};
use super::plan::{Budget, Sharing, Site, plan};
use super::promoted::{Amount, Packing, Promoted};

const COUNTERS: usize = 40;

fn random_graph(dice: &mut Rng) -> Vec<Node> {
    let size = dice.usize(2..=30);
    let mut node = |number: usize| {
        let is_exit = number + 1 == size || dice.usize(..12) == 0;
        let mut next = |_| match dice.usize(..5) {
            0 => dice.usize(1..size),
            _ => (number + dice.usize(1..4)).min(size - 1),
        };
        let mut successors: Vec<_> = (0..3).map(&mut next).collect();
        successors.truncate(if is_exit {
            0
        } else {
            [0, 1, 1, 1, 2, 2, 2, 2, 2, 3][dice.usize(..10)]
        });
        let most_trips = dice.bool().then(|| [2, 5, 100, 1 << 31][dice.usize(..4)]);
        Node { successors, is_entry: number == 0, is_exit, most_trips }
    };
    let mut nodes: Vec<_> = (0..size).map(&mut node).collect();
    nodes.push(Node { successors: vec![dice.usize(1..size)], is_entry: true, ..Node::default() });
    nodes
}

/// From an entry to an exit, within each loop's limit. It lingers, so that fields fill up.
fn random_path(dice: &mut Rng, flow: &Flow) -> Option<Vec<usize>> {
    let mut path = vec![[0, flow.nodes.len() - 1][dice.usize(..2)]];
    let (mut trips, lingers_until) = (vec![0; flow.loops.len()], dice.usize(..3000));
    while path.len() < 4000 {
        let at = *path.last()?;
        if flow.nodes[at].is_exit {
            return Some(path);
        }
        let mut ways = flow.nodes[at].successors.clone();
        let is_spent = |next: usize| {
            let number = flow.loop_of(next).filter(|&number| flow.loops[number].header == next);
            number.is_some_and(|number| flow.loops[number].most_trips == Some(trips[number]))
        };
        ways.retain(|&next| !is_spent(next));
        if path.len() < lingers_until && ways.iter().any(|&next| flow.depth(next) > 0) {
            ways.retain(|&next| flow.depth(next) > 0);
        }
        let next = dice.choice(ways)?;
        for (trips, it) in trips.iter_mut().zip(&flow.loops) {
            *trips =
                if it.nodes.contains(&next) { *trips + u64::from(it.header == next) } else { 0 };
        }
        path.push(next);
    }
    None
}

/// What reaches the counters when a warp of 32 takes `path`, and how often a guard was needed.
fn follow(sets: &[Promoted], path: &[usize]) -> ([u64; COUNTERS], usize) {
    let (mut counts, mut overflows) = ([0_u64; COUNTERS], 0);
    let mut registers = vec![[0_u64; 16]; sets.len() + 1];
    for (&at, (number, set)) in
        path.iter().flat_map(|at| sets.iter().enumerate().map(move |it| (at, it)))
    {
        let words = &mut registers[if set.is_brief { sets.len() } else { number }];
        for (index, field) in set.fields.iter().enumerate() {
            for (_, amount) in field.adds.iter().filter(|(node, _)| *node == at) {
                let (word, shift) = set.place(index);
                words[word] = words[word].wrapping_add(amount.most() << shift);
            }
        }
        let is_full = set.guard == Some(at) && words.iter().any(|it| it & set.guard_bits() != 0);
        overflows += usize::from(is_full);
        if !is_full && !set.flushes.contains(&at) {
            continue;
        }
        for (index, field) in set.fields.iter().enumerate() {
            let (word, shift) = set.place(index);
            let part =
                |word: u64, width: u32| u64::from(word as u32) >> shift & ((1_u64 << width) - 1);
            let sum = match set.packing {
                Packing::Roomy(width) => part(words[word] * 32, width),
                Packing::Tight(width) => part(words[word], width) * 32,
                Packing::Wide => words[word].wrapping_mul(32),
            };
            for &(counter, weight) in &field.group.counters {
                let count = &mut counts[counter as usize];
                *count = count.wrapping_add(sum.wrapping_mul(weight));
            }
        }
        words[..set.words()].fill(0);
    }
    (counts, overflows)
}

#[test]
fn counts_are_exact_on_any_path_through_any_graph() {
    let (mut dice, mut paths, mut overflows) = (Rng::with_seed(1), 0, 0);
    for round in 0..4000 {
        let nodes = random_graph(&mut dice);
        let (size, sites) = (nodes.len(), dice.usize(1..50));
        let mut site = |site| {
            let amount = match dice.usize(..40) {
                0 => Amount::OfSite { site, most: 1 << 40 },
                1 => Amount::Fixed(u64::MAX),
                2 => Amount::Fixed(1 << 26),
                3 | 4 => Amount::OfSite { site, most: 7 },
                _ => Amount::Fixed(1),
            };
            Site { node: dice.usize(..size), counter: dice.u32(..COUNTERS as u32), amount }
        };
        let sites: Vec<_> = (0..sites).map(&mut site).collect();
        let sharing = [Sharing::None, Sharing::InSlots][round % 2];
        let budget = [Budget::USUAL, Budget::SMALL][round / 2 % 2];
        let flow = Flow::new(nodes);
        let sets = plan(&flow, &sites, sharing, budget);
        for path in (0..4).filter_map(|_| random_path(&mut dice, &flow)) {
            let mut expected = [0_u64; COUNTERS];
            for site in &sites {
                let visits = path.iter().filter(|&&node| node == site.node).count() as u64;
                let count = &mut expected[site.counter as usize];
                *count = count.wrapping_add(site.amount.most().wrapping_mul(visits * 32));
            }
            let (counts, guarded) = follow(&sets, &path);
            assert_eq!(counts, expected, "round {round}");
            (paths, overflows) = (paths + 1, overflows + guarded);
        }
    }
    assert!(paths > 5000 && overflows > 200, "{paths} paths, {overflows} overflows");
}
