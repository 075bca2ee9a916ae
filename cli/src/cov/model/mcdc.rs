//! Whether test vectors show that a condition decides an outcome on its own.

use std::collections::BTreeSet;

/// For each condition, whether two vectors differ in it and in their outcome, and in no other
/// condition that both have evaluated.
pub fn shown(conditions: usize, vectors: &BTreeSet<&str>) -> Vec<bool> {
    let mut shown = vec![false; conditions];
    let (trues, falses): (Vec<&str>, Vec<&str>) = vectors.iter().partition(|it| it.ends_with('T'));
    for (one, other) in trues.iter().flat_map(|one| falses.iter().map(move |other| (one, other))) {
        let pairs = one.bytes().zip(other.bytes()).take(conditions).enumerate();
        let mut differing = pairs.filter(|&(_, (a, b))| a != b && a != b'-' && b != b'-');
        if let (Some((condition, _)), None) = (differing.next(), differing.next()) {
            shown[condition] = true;
        }
    }
    shown
}
