//! Loop versioning: run an unchecked copy of a loop when a test before it proves that no check can fail.

use std::collections::{HashMap, HashSet};

use super::check::{Check, parts};
use super::predication;
use crate::llvm::{Block, Global, Value};

/// A shorter loop, such as what unrolling leaves over, is not worth the test.
const FEWEST_TRIPS: u64 = 8;

/// For each loop whose checks can all be predicated. With no branch and no call left in it, it is
/// unrolled as in the plain build. `most_trips` is by header.
pub fn version_loops(function: Global, most_trips: &HashMap<Block, u64>) {
    let (all, mut freed, mut spared) = (function.loops(), Vec::new(), Vec::new());
    let headers: HashSet<_> = all.iter().map(|it| it.blocks[0]).collect();
    for it in all.iter().filter(|it| !it.blocks[1..].iter().any(|block| headers.contains(block))) {
        if most_trips.get(&it.blocks[0]).is_some_and(|&most| most < FEWEST_TRIPS) {
            continue;
        }
        let code = || it.blocks.iter().flat_map(|block| block.instructions());
        let checks = Vec::from_iter(code().filter_map(Check::of));
        // A barrier or a shuffle needs all threads in the same copy.
        let may_join_threads = |it: Value| it.callee().is_some() && !it.is_speculatable();
        if checks.is_empty() || code().filter(|&it| may_join_threads(it)).count() > checks.len() {
            continue;
        }
        let mut suspicions = parts(checks.iter().map(|it| it.suspect));
        let doubt = predication::predicate(it, suspicions.iter_mut());
        if suspicions.iter().all(|&it| it == doubt) {
            freed.push((it, doubt));
            spared.extend(checks);
        } else if doubt.is_instruction() {
            doubt.erase_with_dead_operands();
        }
    }
    function.copy_loops(&freed);
    spared.into_iter().for_each(|check| check.call.erase_with_dead_operands());
}
