//! Checks that share one branch.
//!
//! A branch costs more than a test, and keeps the loads on either side of it from overlapping.

use std::collections::{HashMap, HashSet};

use super::check::{Check, parts};
use super::{predication, versioning};
use crate::ir::calls;
use crate::ir::motion::move_up;
use crate::llvm::{Block, Global, Value};

/// More would keep too many operands in registers.
const MOST_MOVED: usize = 256;

pub struct Group {
    pub checks: Vec<Check>,
    /// One of these holds whenever a check fails.
    pub suspicions: Vec<Value>,
    /// The first instruction that could do harm after a failed check. The branch goes before it.
    pub end: Value,
}

/// The sites from `first_late` on were added to optimised code.
pub fn of(function: Global, first_late: usize) -> Vec<Group> {
    if !function.instructions().any(|it| Check::of(it).is_some()) {
        return Vec::new();
    }
    versioning::version_loops(function, &function.simplify_loops());
    let mut groups = Vec::from_iter(function.blocks().into_iter().flat_map(in_block));
    let (all, mut innermost) = (function.loops(), HashMap::new());
    for (index, it) in all.iter().enumerate() {
        innermost.extend(it.blocks.iter().map(|&block| (block, index)));
    }
    let mut suspicions = Vec::from_iter(all.iter().map(|_| Vec::new()));
    for group in &mut groups {
        // A late check already serves several trips. Where its branch stays, predication costs more than it saves.
        let [early, late] = [false, true].map(|is_late| {
            parts(
                group
                    .checks
                    .iter()
                    .filter(|it| (it.site >= first_late) == is_late)
                    .map(|it| it.suspect),
            )
        });
        let count = early.len();
        group.suspicions = [early, late].concat();
        if let Some(&index) = innermost.get(&group.end.block()) {
            suspicions[index].extend(&mut group.suspicions[..count]);
        }
    }
    for (it, suspicions) in all.iter().zip(suspicions).filter(|(_, all)| !all.is_empty()) {
        predication::predicate(it, suspicions.into_iter());
    }
    groups
}

fn in_block(block: Block) -> Vec<Group> {
    let (mut groups, mut open) = (Vec::<Group>::new(), Vec::new());
    // What comes after the last group's end, while a check could still move up past all of it.
    let mut passed: Option<HashSet<Value>> = None;
    let mut made = HashSet::new();
    for instruction in block.instructions() {
        if let Some(check) = Check::of(instruction) {
            if !made.insert((check.site, check.failed)) {
                // An unrolled loop repeats it, and a site is reported once.
                instruction.erase_instruction();
            } else if let (Some(group), Some(later)) = (groups.last_mut(), &mut passed)
                && group.checks.len() < MOST_MOVED
                && move_up(instruction, group.end, later)
            {
                group.checks.push(check);
            } else {
                passed = None;
                open.push(check);
            }
            continue;
        }
        let is_harmless = instruction.is_speculatable();
        if !is_harmless && !open.is_empty() {
            let checks = std::mem::take(&mut open);
            groups.push(Group { checks, suspicions: Vec::new(), end: instruction });
            passed = Some(HashSet::new());
        }
        // A pipeline of copies is spread through a loop, and all its addresses at once would spill.
        let is_copy = instruction
            .assembly_text()
            .is_some_and(|it| String::from_utf8_lossy(&it).contains("cp.async"));
        passed = passed.filter(|_| calls::is_passed(instruction) && !is_copy);
        passed.iter_mut().for_each(|later| _ = later.insert(instruction));
    }
    groups
}
