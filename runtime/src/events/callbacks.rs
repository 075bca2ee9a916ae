//! Adding and removing a tool's callbacks, and telling them of units.

use std::sync::Arc;

use super::checkpoint;
use crate::lifecycle::Owner;
use crate::state::streams::ReaderPool;
use crate::state::{self, Located, Shared, Unit};
use crate::streams::pool;
use crate::sys::callback::Callback;
use crate::sys::error::{Error, Result, Status};

pub(super) fn tell(callbacks: &[Callback], unit: &Arc<Unit>) {
    if !unit.listed.is_empty() && callbacks.iter().any(Callback::is_for_units) {
        let variables: Vec<_> = unit.variables().iter().map(Located::describe).collect();
        callbacks.iter().for_each(|callback| callback.tell_of_unit(&variables));
    }
}

/// One that is for units hears of those that are loaded already, and of each unit just once.
pub fn add(callback: Callback) {
    let units: Vec<_> = state::with(|state| {
        state.notes.callbacks.push(callback);
        state.ledger.units().cloned().collect()
    });
    if callback.is_for_checkpoints() {
        checkpoint::begin();
    }
    if callback.is_for_records() {
        reconnect().inspect(|pool| _ = pool.tell());
    }
    units.iter().for_each(|unit| tell(&[callback], unit));
}

pub fn remove(callback: Callback) -> Result {
    let removed = state::with(|state| {
        let index = state.notes.callbacks.iter().rposition(|added| *added == callback)?;
        Some(state.notes.callbacks.remove(index))
    });
    removed.ok_or_else(|| Error::new(Status::NotFound, "this callback was not added"))?;
    let pool = callback.is_for_records().then(reconnect).flatten();
    pool.map_or(Ok(()), |pool| pool.drain())
}

/// Has the next launch connect the streams or disconnect them. Returns the readers, if there are any.
fn reconnect() -> Option<Arc<ReaderPool>> {
    Shared.with(|ledger| ledger.prepare_again(0));
    pool::running().filter(|_| !state::is_forked_child())
}
