//! Checkpoints: taking results when the program has waited for the GPU, so that a later fault or a
//! killed process loses little.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use devshadow_formats::dump::stream::Moment;

use super::caller::Caller;
use super::{idle, values};
use crate::gpu::Context;
use crate::lifecycle::{Claim, Owner, Scope};
use crate::reach::route;
use crate::sinks::dump::{self, Occasion};
use crate::state::{self, Shared, Unit, settings};
use crate::sys::callback::Callback;
use crate::sys::error::Result;
use crate::sys::gpu::Stream;
use crate::sys::process;
use crate::sys::thread::{self, ThreadMode};
use crate::tool;

/// A stream or an event is given as a stream. No event has the handle of one.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Wait {
    Device,
    Part(Stream),
    Copy,
    /// A question whether it is done, which a program may ask very often.
    Query(Stream),
}

/// A program may copy many results back after one launch, and only the first copy is news.
static HAS_NEWS: AtomicBool = AtomicBool::new(false);

pub fn note_launch(stream: Stream) {
    idle::note_launch(stream);
    if !HAS_NEWS.load(Ordering::Relaxed) {
        HAS_NEWS.store(true, Ordering::Relaxed);
    }
}

/// When the next is due, in nanoseconds of [`process::uptime`]. Zero if none ever is.
static NEXT: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Budget {
    /// The uptime at which something first wanted checkpoints.
    since: Option<Duration>,
    spent: Duration,
}

fn set_next(next: Option<Duration>) {
    NEXT.store(next.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(0), Ordering::Release);
}

/// Starts the clock, unless it is running.
pub fn begin() {
    let (now, is_off) = (process::uptime(), settings::checkpoint_share() == 0.0);
    state::with_own(|budget: &mut Budget| {
        if budget.since.is_none() {
            budget.since = Some(now);
            set_next((!is_off).then_some(now));
        }
    });
}

pub fn are_wanted_by(unit: &Unit) -> bool {
    tool::collecting(unit).next().is_some() || unit.has_counter() && settings::wants_dump()
}

pub fn is_on() -> bool {
    NEXT.load(Ordering::Acquire) != 0
}

pub fn is_due(wait: Wait) -> bool {
    let has_news = matches!(wait, Wait::Device | Wait::Part(_)) || HAS_NEWS.load(Ordering::Relaxed);
    is_on() && has_news && u128::from(NEXT.load(Ordering::Acquire)) <= process::uptime().as_nanos()
}

/// A failure is left for the last read to report.
pub fn take(wait: Wait) {
    if !state::has_launched() || thread::mode().is_in_callback {
        return;
    }
    let start = process::uptime();
    if matches!(wait, Wait::Device | Wait::Copy) {
        HAS_NEWS.store(false, Ordering::Relaxed);
    }
    ThreadMode { avoids_default_stream: true, ..thread::mode() }.run(|| {
        for (place, units) in Shared.with(|ledger| ledger.due(&Scope::All)) {
            if place.is_gone() || !idle::is_idle(place.context) {
                HAS_NEWS.store(true, Ordering::Relaxed);
                continue;
            }
            Shared.claim(place, &Scope::All, false, Duration::ZERO, |claim| {
                collect(claim, place.context)
            });
            units
                .iter()
                .find(|unit| route::is_open(unit))
                .inspect(|unit| call_back(unit, place.context));
        }
    });
    let cost = process::uptime() - start;
    log::debug!("a checkpoint took {cost:?}");
    pay(cost);
}

fn collect(claim: Claim<Arc<Unit>>, context: Context) -> Result {
    let Claim { mut units, life } = claim;
    units.retain(|unit| route::may_have_run(unit));
    for unit in &units {
        tool::collecting(unit)
            .try_for_each(|tool| tool.collect(unit, context, life, idle::is_still))?;
    }
    units.retain(|unit| unit.has_counter());
    let occasion = Occasion { moment: Moment::Flush, context, life, doubt: None };
    let mut caller = Caller::new(Duration::ZERO, false, false);
    match units.is_empty() {
        true => Ok(()),
        false => dump::write(&units, &occasion, |variables| {
            values::read(&mut caller, variables, context, true)
        }),
    }
}

fn call_back(unit: &Unit, context: Context) {
    let mut callbacks = state::with(|state| state.notes.callbacks.clone());
    callbacks.retain(Callback::is_for_checkpoints);
    if !callbacks.is_empty() {
        let tell = || callbacks.iter().for_each(|it| it.tell_of_checkpoint(context.device));
        route::with_current(unit, context, || {
            ThreadMode { is_in_callback: true, ..thread::mode() }.run(tell)
        });
    }
}

/// The next is due once the run is long enough to afford another that costs as much.
fn pay(cost: Duration) {
    let share = settings::checkpoint_share();
    state::with_own(|budget: &mut Budget| {
        budget.spent += cost;
        if share < 1.0 {
            let run = Duration::try_from_secs_f64((budget.spent + cost).as_secs_f64() / share);
            set_next(run.ok().and_then(|run| budget.since?.checked_add(run)));
        }
    });
}
