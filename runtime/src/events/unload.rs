//! Taking units out: when their library is closed, their image unloaded or their context gone.

use std::sync::Arc;

use crate::lifecycle::Owner;
use crate::reach::pinned;
use crate::state::{self, Notes, Shared, Unit, settings};
use crate::sys::error::warn;
use crate::sys::process::Dso;

/// Its last read is over.
pub fn remove(unit: &Arc<Unit>) {
    if !Shared.retire(unit.id, settings::patience()) {
        warn(format_args!("{} is unloaded while another thread is using it", unit.manifest.source));
    }
    pinned::release(unit);
    state::with(|state| {
        let (ledger, notes) = (&mut state.ledger, &mut state.notes);
        ledger.remove(unit.id);
        for context in ledger.contexts() {
            notes.counted.remove(&(unit.id, context));
        }
        if unit.table().is_none() {
            return;
        }
        for &index in &unit.listed {
            notes.linked.remove(&(unit.dso(), unit.manifest.variables[index].symbol.clone()));
        }
        // This copy of the library is about to go, and must leave nothing behind.
        if ledger.is_empty() && unit.dso() == Dso::own() {
            ledger.clear();
            *notes = Notes::new();
        }
    });
}
