//! The end of a context: a reset, a destruction, or the last release of a primary one.

use std::collections::BTreeMap;

use devshadow_formats::dump::stream::Moment;
use devshadow_formats::manifest::Language;

use super::{last_read, stack, unload};
use crate::gpu::Context;
use crate::lifecycle::{Owner, Scope};
use crate::state::{self, Shared};
use crate::sys::gpu::{Driver, RawContext};
use crate::tool;

/// Makes `call`, which ends `context` if it returns zero.
pub fn end(context: Context, scope: &Scope, call: impl FnOnce() -> i32) -> i32 {
    _ = last_read::run(Moment::Reset, scope);
    let status = call();
    if status == 0 {
        has_ended(context);
    }
    status
}

pub(super) fn has_ended(context: Context) {
    unload::free_buffers(|other| other == context, true);
    state::with(|state| {
        state.ledger.end(context);
        state.notes.pinned.retain(|&(_, there)| there != context);
        state.notes.spare.retain(|buffer| buffer.context != context);
    });
    stack::forget(context);
    tool::all().for_each(|tool| tool.end_context(context));
    if context.language == Language::Cuda {
        unload::forget_modules_of(context);
    }
}

pub fn destroy(raw: RawContext, call: impl FnOnce() -> i32) -> i32 {
    let own = Driver::known().and_then(|driver| driver.identity(raw).ok()).map(|id| (id, raw));
    let known = Shared.with(|ledger| {
        let homes = ledger.units().filter_map(|unit| unit.home());
        ledger.contexts().chain(homes).find(|context| own.is_some() && context.own == own)
    });
    match known {
        Some(context) => end(context, &Scope::Context(context), call),
        None => call(),
    }
}

/// How often the program has retained each device's primary context.
#[derive(Default)]
struct Retained(BTreeMap<i32, u32>);

pub fn retained(device: i32) {
    state::with_own(|Retained(counts)| *counts.entry(device).or_default() += 1);
}

pub fn release(device: i32, call: impl FnOnce() -> i32) -> i32 {
    let is_last = state::with_own(|Retained(counts)| {
        let count = counts.entry(device).or_default();
        *count = count.saturating_sub(1);
        *count == 0
    });
    let is_exiting = state::with(|state| state.notes.exit.is_some());
    if !is_last {
        return call();
    }
    let context = Context::primary(Language::Cuda, device);
    _ = last_read::run(
        if is_exiting { Moment::Exit } else { Moment::Reset },
        &Scope::Context(context),
    );
    let status = call();
    if !is_exiting && Driver::known().is_some_and(|driver| driver.primary(device).is_none()) {
        has_ended(context);
    }
    status
}
