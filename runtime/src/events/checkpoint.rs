//! Taking the device's counts whenever the program has waited for the GPU, so that a later fault
//! or a killed process loses little.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::idle;
use crate::lifecycle::{Owner, Scope};
use crate::reach::route;
use crate::sinks::coverage;
use crate::state::{self, Checkpoints, Shared, Unit, settings};
use crate::sys::gpu::Stream;
use crate::sys::process;
use crate::sys::thread::{self, Errand};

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

/// Starts the clock, at the first unit that has counters.
pub fn begin() {
    let (since, is_off) = (process::uptime(), settings::checkpoint_share() == 0.0);
    let first = Checkpoints { since, spent: Duration::ZERO, next: (!is_off).then_some(since) };
    state::with(|state| _ = state.notes.checkpoints.get_or_insert(first));
}

/// Makes the program's `call`, and tells whether to [`take`] one. A program may wait every few
/// microseconds, so this takes no lock and makes no system call.
pub fn is_due_after(wait: Wait, call: impl FnOnce() -> i32) -> (i32, bool) {
    // Under `devshadow run`, one call can pass a wrapper and then a hook in front of the driver.
    thread_local!(static WAS_SEEN: Cell<bool> = const { Cell::new(false) });
    let Some(next) = state::next_checkpoint() else { return (call(), false) };
    WAS_SEEN.set(false);
    let status = call();
    if status != 0 || WAS_SEEN.replace(true) || thread::errand().is_own_call {
        return (status, false);
    }
    idle::note_end(match wait {
        Wait::Device => None,
        Wait::Part(stream) | Wait::Query(stream) => Some(stream),
        Wait::Copy => Some(Stream::DEFAULT),
    });
    let has_news = matches!(wait, Wait::Device | Wait::Part(_)) || HAS_NEWS.load(Ordering::Relaxed);
    (status, has_news && next <= process::uptime())
}

/// A failure is left for the last read to report.
pub fn take(wait: Wait) {
    if !state::has_launched() {
        return;
    }
    let start = process::uptime();
    if matches!(wait, Wait::Device | Wait::Copy) {
        HAS_NEWS.store(false, Ordering::Relaxed);
    }
    Errand { avoids_default_stream: true, ..thread::errand() }.run(|| {
        for (place, _) in Shared.with(|ledger| ledger.due(&Scope::All)) {
            if place.is_gone() || !idle::is_idle(place.context) {
                HAS_NEWS.store(true, Ordering::Relaxed);
                continue;
            }
            Shared.claim(place, &Scope::All, false, Duration::ZERO, |claim| {
                let is_due = |unit: &Unit| unit.has_counters() && route::may_have_run(unit);
                let mut units = claim.units.iter().filter(|unit| is_due(unit));
                units.try_for_each(|unit| {
                    coverage::collect(unit, place.context, claim.life, idle::is_still)
                })
            });
        }
    });
    let (cost, share) = (process::uptime() - start, settings::checkpoint_share());
    state::with(|state| state.notes.checkpoints.iter_mut().for_each(|it| pay(it, cost, share)));
}

/// The next is due once the run is long enough to afford another that costs as much.
fn pay(checkpoints: &mut Checkpoints, cost: Duration, share: f64) {
    checkpoints.spent += cost;
    if share < 1.0 {
        let run = Duration::try_from_secs_f64((checkpoints.spent + cost).as_secs_f64() / share);
        checkpoints.next = run.ok().and_then(|run| checkpoints.since.checked_add(run));
    }
}
