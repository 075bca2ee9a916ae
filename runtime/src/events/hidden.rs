//! Launches that a project's own `--wrap` hides from a linked library.

use std::sync::Arc;

use devshadow_formats::manifest::Language;

use super::{ending, last_read, launch};
use crate::gpu::{Context, Place};
use crate::reach::route;
use crate::state::{self, Unit};
use crate::sys::gpu::{Calls, Driver};
use crate::sys::process::{self, Ending};

pub fn expect(is_hip: bool) {
    let language = if is_hip { Language::Hip } else { Language::Cuda };
    state::with(|state| state.notes.has_hidden_launches[language as usize] = true);
    process::before_exit_handlers(assume);
}

/// Where a project's own `--wrap` hides launches, takes every device in use to have had one.
pub fn assume() {
    if state::is_forked_child() {
        return;
    }
    for language in [Language::Cuda, Language::Hip] {
        let unit = state::with(|state| {
            let is_wanted = |it: &&Arc<Unit>| {
                it.language() == language && last_read::is_wanted(it, &state.notes)
            };
            let is_hidden = state.notes.has_hidden_launches[language as usize];
            is_hidden.then(|| state.ledger.units().find(is_wanted).cloned()).flatten()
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
    let is_hidden = |state: &mut state::State| {
        state.notes.has_hidden_launches[unit.language() as usize]
            && !state.ledger.is_closed(unit.id)
    };
    if state::with(is_hidden) {
        assume();
        ending::end(unit.dso(), Ending::Unload);
    }
}
