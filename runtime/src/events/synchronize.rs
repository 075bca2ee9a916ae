//! The program's waits for the GPU, after which results can be taken.
//!
//! A program may wait every few microseconds, so the usual wait takes no lock and makes no system call.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use super::checkpoint::{self, Wait};
use super::idle;
use crate::gpu;
use crate::lifecycle::{Owner, Scope};
use crate::reach::route;
use crate::state::{self, Shared};
use crate::sys::error::say;
use crate::sys::gpu::Stream;
use crate::sys::{exit_status, thread};
use crate::{findings, tool};

/// A unit has been loaded whose tool [follows launches](tool::Tool::follows_launches).
static IS_FOLLOWED: AtomicBool = AtomicBool::new(false);

pub fn follow() {
    IS_FOLLOWED.store(true, Ordering::Relaxed);
}

pub fn is_followed() -> bool {
    IS_FOLLOWED.load(Ordering::Relaxed)
}

pub fn tell_tools() {
    if is_followed() {
        tool::all().for_each(|tool| tool.after_wait());
    }
}

/// Makes the program's `call`. Returns its status, and whether to [take](checkpoint::take) a checkpoint.
pub fn around(wait: Wait, call: impl FnOnce() -> i32) -> (i32, bool) {
    // Under `devshadow run`, one call can pass a wrapper and then a hook in front of the driver.
    thread_local!(static WAS_SEEN: Cell<bool> = const { Cell::new(false) });
    if !checkpoint::is_on() && !is_followed() {
        return (call(), false);
    }
    WAS_SEEN.set(false);
    let status = call();
    if status != 0 || WAS_SEEN.replace(true) || thread::mode().is_own_call {
        return (status, false);
    }
    if !idle::is_still() {
        tell_tools();
    }
    idle::note_end(match wait {
        Wait::Device => None,
        Wait::Part(stream) | Wait::Query(stream) => Some(stream),
        Wait::Copy => Some(Stream::DEFAULT),
    });
    (status, checkpoint::is_due(wait))
}

/// Waits for every kernel that the program has not waited for. Returns false if one has faulted, or
/// if the process has had a finding.
pub fn settle() -> bool {
    let mut has_faulted = false;
    if !idle::is_still() && state::has_launched() {
        idle::note_end(None);
        for (place, units) in Shared.with(|ledger| ledger.due(&Scope::All)) {
            let (context, Some(unit)) = (place.context, units.first()) else { continue };
            let waited = route::with(unit, |route| {
                gpu::within(route.gpu(), context, Stream::DEFAULT, || route.gpu().wait_for_device())
            });
            if let Some(error) = waited.err().filter(|error| error.is_fault()) {
                say(&format!(
                    "devshadow: error: a kernel on device {} has faulted: {error}\n",
                    context.device
                ));
                has_faulted = true;
            }
            findings::drain(context);
        }
    }
    tell_tools();
    !has_faulted && exit_status::in_place_of(0) == 0
}
