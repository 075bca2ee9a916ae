//! How much more stack recursion needs.
//!
//! The GPU runtime works out the stack of a kernel that has no recursion. Any other gets the
//! context's limit, which the run-time library raises by what is measured here.

use std::collections::{HashMap, HashSet};

use devshadow_formats::Name;
use devshadow_formats::manifest::StackGrowth;

use super::Changed;
use super::usage::{Meter, Usage};
use crate::ir::variants::original_name;
use crate::ir::{calls, graph, images};
use crate::job::Context;
use crate::llvm::Global;

/// For code that cannot be measured. The sanitizer's frames are up to three times the plain ones.
const GUESS: StackGrowth = StackGrowth { percent: 400, bytes: 1024 };
/// Stands in where the plain build has turned the recursion into a loop.
const SMALL_FRAME: u32 = 16;

/// The groups of instrumented functions that may call each other in a cycle.
pub fn recursive(cx: &Context, changed: &Changed) -> Vec<Vec<Global>> {
    let (kernels, is_whole) =
        (images::kernel_set(cx.module), cx.job.is_relocatable() == Some(false));
    let mut functions = cx.module.functions();
    functions.retain(|it| changed.functions.contains(it) && !kernels.contains(it));
    // The node `None` stands for a pointer's target, and for the code of other units.
    let is_reachable =
        |it: &&Global| calls::is_called_indirectly(**it) || !is_whole && !it.linkage().is_local();
    let unknown = (None, functions.iter().filter(is_reachable).map(|&it| Some(it)).collect());
    let edges = functions.iter().map(|&function| {
        let known =
            calls::callees(function).map(|it| Some(it).filter(|&it| !calls::is_in_other_unit(it)));
        let indirect = function.instructions().any(calls::is_indirect).then_some(None);
        (Some(function), known.chain(indirect).collect())
    });
    let cycles = graph::cycles(edges.chain([unknown]));
    cycles.into_iter().map(|cycle| cycle.into_iter().flatten().collect()).collect()
}

/// Runs after the limits on registers are set, since what they spill is in the frames.
pub fn growth(cx: &mut Context, cycles: &[Vec<Global>], meter: &mut Meter) -> Option<StackGrowth> {
    let first = *cycles.first()?.first()?;
    let now = meter.current();
    match now.as_ref().and_then(|now| Ok((meter.plain(None).as_ref()?, now))) {
        Ok((plain, now)) => compare(cx, cycles, plain, now),
        Err(why) => {
            cx.report.remark(|| {
                format!("the stack for `{}` is made four times as large, since the plain build cannot be measured: {why}", first.name().readable())
            });
            Some(GUESS)
        }
    }
}

fn compare(
    cx: &Context,
    cycles: &[Vec<Global>],
    plain: &Usage,
    now: &Usage,
) -> Option<StackGrowth> {
    // A function whose code was moved to a variant has several frames.
    let (mut grown, mut callees) = (HashMap::<_, u32>::new(), HashMap::<_, Vec<_>>::new());
    now.frames
        .iter()
        .for_each(|(name, bytes)| *grown.entry(original_name(name)).or_default() += bytes);
    for function in cx.module.functions() {
        let names = calls::callees(function).map(|it| original_name(&it.name()));
        callees.entry(original_name(&function.name())).or_default().extend(names);
    }
    let bytes_now = |name: &Name| grown.get(name).copied().unwrap_or(0);
    let bytes_before = |name: &Name| plain.frames.get(name).copied().filter(|&it| it > 0);
    let percent_of = |cycle: &Vec<Global>| {
        let members: HashSet<_> = cycle.iter().map(|it| original_name(&it.name())).collect();
        let has_plain = members.iter().any(|it| bytes_before(it).is_some());
        let ratio = |name: &Name| {
            let before = bytes_before(name).or((!has_plain).then_some(SMALL_FRAME))?;
            // The plain build may have inlined another member into it, and have one frame for both.
            let partners = callees[name].iter().filter(|&it| it != name && members.contains(it));
            let partner = partners.map(bytes_now).max().unwrap_or(0);
            Some((100 * (bytes_now(name) + partner)).div_ceil(before))
        };
        members.iter().filter_map(ratio).max()
    };
    let percent = cycles.iter().filter_map(percent_of).max()?.max(100);
    // The kernel's own frame, and that of a helper which the deepest call makes.
    let more = grown.iter().map(|(name, now)| now.saturating_sub(bytes_before(name).unwrap_or(0)));
    let bytes = 2 * more.max().unwrap_or(0);
    (percent > 100 || bytes > 0).then_some(StackGrowth { percent, bytes })
}
