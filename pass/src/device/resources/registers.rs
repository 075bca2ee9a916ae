//! Limits on registers.
//!
//! A multiprocessor's threads share 65,536 registers. So a kernel that needs more of them takes
//! smaller blocks, and fewer at once. A limit makes `ptxas` spill to the stack instead.

use std::collections::HashSet;

use devshadow_common::registers::{
    FOR_ANY_BLOCK, FOR_ANY_GRID, as_many_warps_as, warps_in_a_quarter,
};

use super::usage::Meter;
use super::{Changed, exported, pressure, waits};
use crate::device::counters;
use crate::ir::calls;
use crate::ir::variants::original_name;
use crate::job::{Context, rerun};
use crate::llvm::Global;

const LARGEST_BLOCK: u32 = 1024;
/// Every GPU can have so many blocks on a multiprocessor.
const MOST_BLOCKS: u32 = 16;
/// A kernel whose values fit in this many registers loses little by [`FOR_ANY_BLOCK`]. For others
/// it is worth compiling the plain build, to learn whether that has more.
const LIGHT: u64 = 40;
/// A kernel whose values take more than this would spill around its reports in [`FOR_ANY_GRID`].
const FITS_FEWEST: u64 = 24;

/// With fewer, a kernel that is dense with checks loses more by its spills than it gains in resident blocks.
const WITH_REPORTS: u32 = 80;

/// `recursive` is not empty if the whole plain build will be needed anyway.
pub fn limit(
    cx: &mut Context,
    changed: &Changed,
    meter: &mut Meter,
    is_dense: bool,
    recursive: &[Vec<Global>],
) {
    let (bounded, mut waiting) = (cx.module.bounded_kernels(), waits::waiting(cx));
    // The plain build's registers also suit their speed, unless checks need more or nvcc must run to tell.
    if is_dense || rerun::nvcc().is_some() {
        waiting.retain(|&it| !waits::only_looks_back(it));
    }
    let (heavy, exported) = (heavy(cx, changed), exported::Functions::of(cx, changed, meter));
    let has_limit = cx.module.kernels_with_most_registers();
    // Dense checks would otherwise halve the resident blocks, and with them the speed.
    let is_small = |threads: u64| is_dense && threads <= (LARGEST_BLOCK / 2).into();
    let needs_plain = |kernel: &Global| match bounded.get(kernel) {
        _ if has_limit.contains(kernel) => false,
        _ if waiting.contains(kernel) => true,
        Some(threads) => threads.is_some_and(is_small) && heavy.contains(kernel),
        None => heavy.contains(kernel),
    };
    let to_measure = Vec::from_iter(changed.kernels.iter().copied().filter(needs_plain));
    let needs_all = !recursive.is_empty() || exported.any_exceeds(FOR_ANY_GRID);
    let plain = (needs_all || !to_measure.is_empty())
        .then(|| meter.plain((!needs_all).then_some(&to_measure)));
    let registers = plain.and_then(|it| it.as_ref().ok()).map(|it| &it.registers);
    let in_plain = |function: Global| registers?.get(&original_name(&function.name())).copied();

    let mut limited =
        Vec::from_iter(changed.kernels.iter().copied().filter(|it| bounded.contains_key(it)));
    let is_tight = |it: &&Global| has_limit.contains(it) || bounded.get(it) == Some(&None);
    let mut tight = Vec::from_iter(changed.kernels.iter().filter(is_tight).copied());
    for &kernel in &changed.kernels {
        let (plain, is_waiting) = (in_plain(kernel), waiting.contains(&kernel));
        let most = match (bounded.get(&kernel), plain) {
            _ if has_limit.contains(&kernel) => continue,
            (_, Some(plain)) if is_waiting => as_many_warps_as(plain),
            (None, None) if is_waiting => FOR_ANY_GRID,
            (None, _) => as_many_warps_as(plain.unwrap_or(0)).max(FOR_ANY_BLOCK),
            (Some(&Some(threads)), Some(plain)) if is_small(threads) => {
                as_many_warps_as(plain).max(WITH_REPORTS)
            }
            (Some(_), _) => continue,
        };
        if !exported.may_limit(kernel, most) {
            continue;
        }
        limited.push(kernel);
        tight.extend((is_waiting || bounded.contains_key(&kernel)).then_some(kernel));
        let threads = (4 * 32 * warps_in_a_quarter(most)).min(LARGEST_BLOCK);
        match bounded.get(&kernel) {
            _ if is_waiting => kernel.set_most_registers(most),
            Some(&Some(own)) => {
                let warps = (own as u32).div_ceil(32).max(1);
                kernel.set_fewest_blocks((threads / 32 / warps).clamp(1, MOST_BLOCKS))
            }
            _ => {
                kernel.set_most_threads(threads);
                // Otherwise `ptxas` may give a kernel with many calls just 32 registers, and spill the rest.
                if is_dense && pressure::estimate(kernel) > FITS_FEWEST {
                    kernel.set_fewest_blocks(1);
                }
            }
        }
    }
    // With more than the largest block allows, a function would break the link of a limited kernel in another unit.
    tight.extend(exported.limit(&limited, |it| {
        in_plain(it).map_or(FOR_ANY_BLOCK, as_many_warps_as).min(FOR_ANY_BLOCK)
    }));
    calls::with_callees(tight).into_iter().for_each(counters::reduce_in_full_warps_only);

    if let (Some(Err(why)), [first, others @ ..]) = (plain, &to_measure[..]) {
        warn_of_guess(cx, *first, others.len(), why);
    }
}

/// An AMD kernel always has a bound for its largest block, so only the resident blocks are at stake.
pub fn keep_waves(cx: &mut Context, changed: &Changed, meter: &mut Meter) {
    /// The most that every AMD GPU can have.
    const FULL: u32 = 8;
    let waiting = waits::waiting(cx);
    let kernels = Vec::from_iter(changed.kernels.iter().filter(|it| waiting.contains(it)));
    let [first, others @ ..] = &kernels[..] else { return };
    let plain = meter.plain(None);
    for kernel in &kernels {
        let waves = plain.as_ref().ok().and_then(|it| it.waves.get(&kernel.name()).copied());
        kernel.set_fewest_waves(waves.unwrap_or(FULL));
    }
    if let Err(why) = plain {
        warn_of_guess(cx, **first, others.len(), why);
    }
}

fn warn_of_guess(cx: &mut Context, kernel: Global, others: usize, why: &str) {
    let more = if others == 0 { String::new() } else { format!(" and {others} more") };
    cx.report.warn(
        format!("cannot measure the registers of `{}`{more} in the plain build: {why}", kernel.name().readable()),
        "a kernel with no launch bound is held to the few registers that any launch allows, and may run slower; compile its source with `devshadow cc`, or give it `__launch_bounds__`",
    );
}

fn heavy(cx: &Context, changed: &Changed) -> HashSet<Global> {
    let mut callees = calls::with_callees(changed.kernels.iter().copied());
    changed.kernels.iter().for_each(|kernel| _ = callees.remove(kernel));
    // The plain build lacks our helpers.
    callees.retain(|it| !it.name_starts_with("__devshadow_"));
    let large = cx.module.functions().into_iter().filter(|it| callees.contains(it));
    let mut heavy = calls::with_callers(large.filter(|&it| pressure::estimate(it) > LIGHT / 2));
    heavy.extend(changed.kernels.iter().filter(|&&it| pressure::estimate(it) > LIGHT));
    heavy
}
