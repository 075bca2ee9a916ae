//! MC/DC: which way through a decision each bit of a function's bitmap stands for.
//!
//! Clang numbers the ways in the manner of Ball and Larus: each edge between conditions has a
//! value, and a way's number is the sum along it. The order below is that of LLVM's `TVIdxBuilder`.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

/// For a false condition and then a true one: the next condition, or nothing if that decides.
pub type Successors = [Option<usize>; 2];

struct Edge {
    from: usize,
    is_true: bool,
    /// The ways along it have the numbers from here on, among those that arrive where it leads.
    first: u64,
}

/// The test vectors whose bits are set, which end at `end_bit`. Nothing if the conditions form no decision.
pub fn taken(conditions: &[Successors], end_bit: u64, bitmap: &[u8]) -> Option<BTreeSet<String>> {
    let mut waiting = vec![0_usize; conditions.len()];
    for &next in conditions.iter().flatten().flatten() {
        *waiting.get_mut(next)? += 1;
    }
    (waiting.first() == Some(&0)).then_some(())?;
    let mut arriving = Vec::from_iter(conditions.iter().map(|_| Vec::new()));
    let (mut ways, mut deciding) = (vec![0_u64; conditions.len()], Vec::new());
    let mut ready = VecDeque::from([0]);
    ways[0] = 1;
    while let Some(from) = ready.pop_front() {
        for (next, is_true) in conditions[from].into_iter().zip([false, true]) {
            let Some(next) = next else {
                deciding.push(Edge { from, is_true, first: 0 });
                continue;
            };
            arriving[next].push(Edge { from, is_true, first: ways[next] });
            ways[next] = ways[next].checked_add(ways[from])?;
            waiting[next] -= 1;
            ready.extend((waiting[next] == 0).then_some(next));
        }
    }
    deciding.sort_by_key(|edge| Reverse(ways[edge.from]));
    let mut total = 0_u64;
    for edge in &mut deciding {
        (edge.first, total) = (total, total.checked_add(ways[edge.from])?);
    }

    let first_bit = end_bit.checked_sub(total)?;
    let is_set = |bit: &u64| bitmap[(bit / 8) as usize] >> (bit % 8) & 1 == 1;
    let vector = |bit: u64| {
        let (mut number, mut edges) = (bit - first_bit, &deciding);
        let mut letters = vec!['-'; conditions.len() + 1];
        while let Some(edge) = edges.iter().rfind(|edge| edge.first <= number) {
            letters[edge.from] = if edge.is_true { 'T' } else { 'F' };
            if letters[conditions.len()] == '-' {
                // The last condition that is evaluated gives the outcome.
                letters[conditions.len()] = letters[edge.from];
            }
            (number, edges) = (number - edge.first, &arriving[edge.from]);
        }
        String::from_iter(letters)
    };
    Some((first_bit..end_bit.min(bitmap.len() as u64 * 8)).filter(is_set).map(vector).collect())
}
