//! Launches that a linked library cannot see.
//!
//! It knows of them where a project's own `--wrap` has taken the place of ours. For a unit whose
//! kernels can report, it always allows for them, since a finding must not be missed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use devshadow_formats::manifest::Language;

use super::{ending, last_read, launch};
use crate::gpu::{Context, Place};
use crate::reach::route;
use crate::state::{self, Notes, State, Unit};
use crate::sys::gpu::{Calls, Driver};
use crate::sys::process::{self, Ending};

pub fn expect(is_hip: bool) {
    let language = if is_hip { Language::Hip } else { Language::Cuda };
    state::with(|state| state.notes.has_hidden_launches[language as usize] = true);
    process::before_exit_handlers(assume);
}

static HAS_MAILBOXES: AtomicBool = AtomicBool::new(false);

/// A unit has been loaded whose kernels can report.
pub(super) fn allow_for() {
    if !HAS_MAILBOXES.swap(true, Ordering::AcqRel) {
        process::before_exit_handlers(assume);
    }
}

pub fn is_allowed_for() -> bool {
    HAS_MAILBOXES.load(Ordering::Acquire)
}

fn may_be_hidden(unit: &Unit, notes: &Notes) -> bool {
    // Asking HIP which devices are in use would start it.
    notes.has_hidden_launches[unit.language() as usize]
        || unit.mailbox().is_some() && unit.language() == Language::Cuda && unit.table().is_some()
}

/// Where launches may be hidden, takes every device in use to have had one.
pub fn assume() {
    if state::is_forked_child() {
        return;
    }
    for language in [Language::Cuda, Language::Hip] {
        let unit = state::with(|state| {
            let State { ledger, notes } = state;
            let is_wanted = |it: &&Arc<Unit>| {
                it.language() == language
                    && may_be_hidden(it, notes)
                    && last_read::is_wanted(it, notes)
            };
            ledger.units().find(is_wanted).cloned()
        });
        for place in unit.map(|unit| devices_in_use(&unit)).unwrap_or_default() {
            state::note_launch();
            launch::note(place, None);
        }
    }
}

fn devices_in_use(unit: &Unit) -> Vec<Place> {
    let language = unit.language();
    if language == Language::Hip {
        let count = route::with(unit, |route| route.gpu().device_count()).unwrap_or(0);
        let place = |device| Place { context: Context::primary(language, device), identity: None };
        return (0..count).map(place).collect();
    }
    let Some(driver) = Driver::find() else { return Vec::new() };
    let all =
        (0..driver.device_count().unwrap_or(0)).map(|device| Place::of_primary(driver, device));
    all.filter(|place| place.identity.is_some()).collect()
}

/// Reads a unit of a closing library whose launches may all have been hidden.
pub(super) fn before_unload(unit: &Unit) {
    let is_hidden =
        |state: &mut State| may_be_hidden(unit, &state.notes) && !state.ledger.is_closed(unit.id);
    if state::with(is_hidden) {
        assume();
        ending::end(unit.dso(), Ending::Unload);
    }
}
