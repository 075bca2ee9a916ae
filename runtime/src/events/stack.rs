//! Giving instrumented code the stack with which it recurses as deeply as its plain build.

use std::collections::BTreeMap;

use devshadow_formats::manifest::StackGrowth;

use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::reach::route;
use crate::state::{self, Shared};
use crate::sys::error::warn;
use crate::sys::gpu::Stream;

#[derive(Default)]
struct Limits(BTreeMap<Context, Stack>);

/// A context's stack limit, in bytes.
#[derive(Clone, Copy)]
struct Stack {
    /// What the program has asked for, or left as it was.
    own: usize,
    /// What we have made of that.
    raised: usize,
    /// The program has set a limit since, in this context or another.
    is_stale: bool,
}

pub(super) fn forget(context: Context) {
    state::with_own(|Limits(all)| all.remove(&context));
}

pub fn growth() -> Option<StackGrowth> {
    state::with(|state| StackGrowth::most(state.ledger.units().filter_map(|it| it.manifest.stack)))
}

/// Before a launch.
pub(super) fn raise(context: Context) {
    let Some(growth) = growth() else { return };
    let known = state::with_own(|Limits(all)| all.get(&context).copied());
    let raised = route::without_unit(context.language, |gpu| {
        gpu::within(gpu, context, Stream::DEFAULT, || {
            let current = gpu.stack_limit()?;
            // The driver raises the limit too, for a kernel with a large frame.
            let own = known
                .filter(|it| !it.is_stale || it.raised == current)
                .map_or(current, |it| it.own);
            let raised = growth.of(own).max(current);
            state::with_own(|Limits(all)| {
                all.insert(context, Stack { own, raised, is_stale: false })
            });
            log::debug!(
                "the stack limit on device {} goes from {own} to {raised} bytes",
                context.device
            );
            if raised > current { gpu.set_stack_limit(raised) } else { Ok(()) }
        })
    });
    if let Err(error) = raised
        && !error.stops_kernels()
    {
        warn(format_args!(
            "instrumented code on device {} cannot recurse as deeply as its plain build, since its stack cannot grow: {error}",
            context.device
        ));
    }
}

/// The program has set a limit of its own, which the next launch raises.
pub fn was_set() {
    if growth().is_some() {
        state::with_own(|Limits(all)| all.values_mut().for_each(|stack| stack.is_stale = true));
        Shared.with(|ledger| ledger.prepare_again(0));
    }
}
