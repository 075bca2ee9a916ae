//! Reading units' manifests, at once or when they are first needed.
//!
//! A unit that needs nothing of the library stays *dormant*, with its manifest unread, until something
//! asks for variables. Launches count for it all the same.

use std::sync::Arc;

use devshadow_formats::manifest::{Language, Manifest, Scope, Variable};
use devshadow_formats::record;

use crate::lifecycle::{Owner, UnitId};
use crate::state::{self, Names, Notes, Origin, Shared, Unit, settings};
use crate::sys::error::warn;
use crate::sys::host_table::HostTable;
use crate::sys::loader::File;

pub(super) fn decode(table: HostTable) -> Option<Manifest> {
    let decoded = record::decode_all(table.record());
    decoded
        .inspect_err(|error| warn(format_args!("an object's variables are left out: {error}")))
        .ok()?
        .pop()
}

/// Nothing if the unit must be read at once.
pub(super) fn add(table: HostTable, file: Option<File>) -> Option<UnitId> {
    let language = table.passive_language().filter(|_| !settings::wants_dump())?;
    state::with(|state| {
        let notes = &mut state.notes;
        (!notes.is_awake).then(|| {
            let make = |id| {
                Arc::new(describe(notes, id, blank(language), Origin::host(table, None), file))
            };
            let id = state.ledger.add(language, None, make).id;
            notes.dormant.insert(id);
            id
        })
    })
}

fn blank(language: Language) -> Manifest {
    Manifest::new(language, "a unit".into(), String::new())
}

pub(super) fn wake() {
    if !state::is_forked_child() {
        read_all();
    }
}

/// Reads the manifests of the dormant units, in their order. Threads that race here do the same.
pub fn read_all() {
    // Every call of the C API comes here.
    if state::is_fully_awake() {
        return;
    }
    let next = |state: &mut state::State| {
        state.notes.is_awake = true;
        state.notes.dormant.first().map(|&id| (id, state.ledger.unit(id).cloned()))
    };
    while let Some((id, unit)) = state::with(next) {
        let found = unit.and_then(|unit| {
            let table = *unit.table()?;
            Some((Shared.lease(id, || decode(table))??, table, unit.file))
        });
        state::with(|state| {
            if state.notes.dormant.remove(&id)
                && let Some((manifest, table, file)) = found
                && state.ledger.unit(id).is_some()
            {
                let unit =
                    describe(&mut state.notes, id, manifest, Origin::host(table, None), file);
                state.ledger.replace(id, unit.into());
            }
        });
    }
}

/// For a dump that the program has asked for by setting the variable itself.
pub(super) fn wake_for_dump() {
    if settings::wants_dump() {
        wake();
    }
}

/// Of the relocatable units that share a variable, the first lists it.
pub(super) fn describe(
    notes: &mut Notes,
    id: UnitId,
    manifest: Manifest,
    origin: Origin,
    file: Option<File>,
) -> Unit {
    let is_new = |variable: &Variable| match origin {
        Origin::Host { table, dso, .. }
            if table.is_relocatable() && variable.scope == Scope::Image =>
        {
            notes.linked.insert((dso, variable.symbol.clone()))
        }
        _ => true,
    };
    let are_new = manifest.variables.iter().map(is_new).enumerate();
    let (streams, mut listed): (_, Vec<_>) = are_new
        .filter_map(|(index, is_new)| is_new.then_some(index))
        .partition(|&index| manifest.stream(&manifest.variables[index]).is_some());
    let roles = listed.extract_if(.., |&mut it| manifest.variables[it].role().is_some()).collect();
    Unit { id, manifest, origin, file, listed, streams, roles, names: Names::default() }
}
