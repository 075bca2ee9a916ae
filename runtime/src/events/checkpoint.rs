//! Taking the device's counts whenever the program has waited for the GPU, so that a later fault
//! or a killed process loses little.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::lifecycle::{Owner, Scope};
use crate::reach::route;
use crate::sinks::coverage;
use crate::state::{self, Checkpoints, Shared, Unit, settings};
use crate::sys::thread::{self, Errand};

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Wait {
    Device,
    /// A stream or an event.
    Part,
    Copy,
}

/// A program may copy many results back after one launch, and only the first copy is news.
static HAS_NEWS: AtomicBool = AtomicBool::new(false);

pub fn note_launch() {
    if !HAS_NEWS.load(Ordering::Relaxed) {
        HAS_NEWS.store(true, Ordering::Relaxed);
    }
}

/// Whether a wait could call for one. Takes no lock.
pub fn may_follow(wait: Wait) -> bool {
    state::has_counters()
        && (wait != Wait::Copy || HAS_NEWS.load(Ordering::Relaxed))
        && !thread::errand().is_own_call
}

/// Under `devshadow run`, one `call` can pass a wrapper and then a hook in front of the driver.
pub fn after(wait: Wait, call: impl FnOnce() -> i32) {
    thread_local!(static WAS_SEEN: Cell<bool> = const { Cell::new(false) });
    WAS_SEEN.set(false);
    if call() == 0 && !WAS_SEEN.get() {
        take(wait);
        WAS_SEEN.set(true);
    }
}

/// A failure is left for the last read to report.
fn take(wait: Wait) {
    let (start, share) = (Instant::now(), settings::checkpoint_share());
    let is_affordable =
        |it: Checkpoints| share >= 1.0 || it.spent + it.cost < it.since.elapsed().mul_f64(share);
    if !state::has_launched() || !state::with(|it| it.notes.checkpoints).is_some_and(is_affordable)
    {
        return;
    }
    if wait != Wait::Part {
        HAS_NEWS.store(false, Ordering::Relaxed);
    }
    Errand { avoids_default_stream: true, ..thread::errand() }.run(|| {
        for (place, _) in Shared.with(|ledger| ledger.due(&Scope::All)) {
            Shared.claim(place, &Scope::All, false, Duration::ZERO, |claim| {
                let is_due = |unit: &Unit| unit.has_counters() && route::may_have_run(unit);
                let mut units = claim.units.iter().filter(|unit| is_due(unit) && !place.is_gone());
                units.try_for_each(|unit| coverage::collect(unit, place.context, claim.life))
            });
        }
    });
    let cost = start.elapsed();
    state::with(|state| {
        let all = state.notes.checkpoints.iter_mut();
        all.for_each(|it| (it.spent, it.cost) = (it.spent + cost, cost));
    });
}
