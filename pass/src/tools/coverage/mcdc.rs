//! MC/DC: which ways through each decision were taken.
//!
//! On the host each way, or *test vector*, has a bit. On the device it has a counter after the
//! function's own, which is batched like them; the run-time library sets the bit of each that rose.

use std::collections::{BTreeSet, HashMap};

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_formats::mapping::Mapping;
use devshadow_formats::profile::Regions;

use crate::llvm::{Builder, Value};

pub const PARAMETERS: &str = "llvm.instrprof.mcdc.parameters";
pub const UPDATE: &str = "llvm.instrprof.mcdc.tvbitmap.update";

/// Each evaluation of a decision is compared with every one of its test vectors.
const MOST_IN_A_DECISION: u32 = 1024;

pub fn test_vectors(regions: Option<&Regions>) -> Result<u32> {
    let count =
        regions.map_or(Ok(0), |it| Mapping::decode(&it.encoded).map(|it| it.test_vectors()));
    count
        .map(|it| it as u32)
        .map_err(|error| Diagnostic::unreadable("clang's coverage data", &error))
}

/// Takes a function's calls of [`UPDATE`], and how many test vectors it has. Returns each call
/// with each vector that it may stand for, and a step that is 1 if it does.
pub fn steps(updates: &[Value], vectors: u32) -> Result<Vec<(Value, u32, Value)>> {
    let first_of = |call: &Value| call.operands()[2].as_integer().expect("it is a constant") as u32;
    let bounds: BTreeSet<_> = updates.iter().map(first_of).chain([vectors]).collect();
    let ends: HashMap<_, _> = bounds.iter().zip(bounds.iter().skip(1)).collect();
    let mut steps = Vec::new();
    for &call in updates.iter().filter(|call| first_of(call) < vectors) {
        let (first, function) = (first_of(&call), call.block().function());
        let (module, count) = (function.module(), ends[&first] - first);
        if count > MOST_IN_A_DECISION {
            let name = function.name().readable();
            fail!("a decision in `{name}` has {count} test vectors, past the limit of {MOST_IN_A_DECISION} for device code"; "split it, or leave it out with `-Xclang -fmcdc-max-test-vectors={MOST_IN_A_DECISION}`");
        }
        let at = Builder::before(call);
        let taken = at.load(module.int(32), call.operands()[3]);
        let step =
            |way: u32| at.resize(at.are_equal(taken, module.i32(way.into())), module.int(64));
        steps.extend((0..count).map(|way| (call, first + way, step(way))));
    }
    Ok(steps)
}
