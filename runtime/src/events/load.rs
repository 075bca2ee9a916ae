//! Units that a host object announces.
//!
//! One that needs nothing of the library stays *dormant*, with its manifest unread, until something
//! asks for variables. Launches count for it all the same.

use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::annotation::Annotated;
use devshadow_formats::channel::CONTROL_PREFIX;
use devshadow_formats::manifest::{Language, Manifest, Scope, Variable};
use devshadow_formats::{abi, finding, record};

use super::{callbacks, checkpoint, hidden, unload};
use crate::lifecycle::{Owner, UnitId};
use crate::sinks::stale;
use crate::state::{self, Names, Notes, Origin, Shared, Unit, settings};
use crate::sys::error::{die, say, warn};
use crate::sys::gpu::{Driver, Image};
use crate::sys::host_table::HostTable;
use crate::sys::loader::{self, File};

pub fn host_unit(table: HostTable) {
    if table.version() > abi::VERSION {
        return warn(
            "an object was compiled with a newer devshadow than was linked; its variables are left out",
        );
    }
    if state::is_forked_child() {
        return;
    }
    let file = loader::file_at(table.address());
    let id = add_dormant(table, file).or_else(|| {
        let manifest = decode(table)?;
        let origin = Origin::host(table, take_over_image(&manifest, file));
        Some(add(manifest, origin, file))
    });
    id.inspect(|&id| table.dso().at_close(move || close(id)));
}

/// Notes what the environment asks for, and makes way for this run's files.
pub fn start() {
    state::note_settings();
    stale::remove();
}

fn decode(table: HostTable) -> Option<Annotated> {
    let decoded = record::decode_annotated(table.record());
    decoded
        .inspect_err(|error| warn(format_args!("an object's variables are left out: {error}")))
        .ok()?
        .pop()
}

fn add_dormant(table: HostTable, file: Option<File>) -> Option<UnitId> {
    let language = table.passive_language().filter(|_| !settings::wants_dump())?;
    start();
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

fn blank(language: Language) -> Annotated {
    Manifest::new(language, "a unit".into(), String::new()).into()
}

pub(super) fn wake() {
    if !state::is_forked_child() {
        read_dormant();
    }
}

/// Reads the manifests of the dormant units, in their order. Threads that race here do the same.
pub fn read_dormant() {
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

/// The CUDA runtime may have loaded the unit's image already, which was then taken to have no host code.
fn take_over_image(manifest: &Manifest, file: Option<File>) -> Option<usize> {
    let earlier = state::with(|state| {
        let libraries =
            state.notes.images.iter().filter(|(image, _)| matches!(image, Image::Library(_)));
        let mut units = libraries.flat_map(|(_, ids)| ids).filter_map(|&id| state.ledger.unit(id));
        let is_same = |it: &&Arc<Unit>| it.file == file && it.manifest.cuid == manifest.cuid;
        units.find(|unit| unit.table().is_none() && is_same(unit)).cloned()
    })?;
    unload::remove(&earlier);
    earlier.image().map(Image::handle)
}

pub(super) fn add(manifest: Annotated, origin: Origin, file: Option<File>) -> UnitId {
    // An earlier unit may have a variable that this one shares.
    wake();
    start();
    if manifest.variables.iter().any(finding::is_other_mailbox) {
        die(format_args!(
            "{} was compiled with `--sanitize` by another release of devshadow; rebuild it",
            manifest.source
        ));
    }
    let is_bare =
        |it: &Variable| it.name.starts_with(CONTROL_PREFIX) && manifest.stream(it).is_none();
    if manifest.variables.iter().any(is_bare) {
        warn(format_args!(
            "the streams of {} are left out: its manifest has lost its annotations",
            manifest.source
        ));
    }
    let (unit, callbacks) = state::with(|state| {
        let (language, home) = (manifest.language, origin.home());
        let make = |id| Arc::new(describe(&mut state.notes, id, manifest, origin, file));
        let unit = state.ledger.add(language, home, make);
        if let Some(image) = unit.image() {
            state.notes.images.entry(image).or_default().push(unit.id);
        }
        (unit, state.notes.callbacks.clone())
    });
    if unit.has_counters() {
        checkpoint::begin();
    }
    if unit.mailbox.is_some()
        && !state::with(|it| std::mem::replace(&mut it.notes.has_checks, true))
    {
        hidden::allow_for();
    }
    callbacks::tell(&callbacks, &unit);
    unit.id
}

/// Of the relocatable units that share a variable, the first lists it.
fn describe(
    notes: &mut Notes,
    id: UnitId,
    manifest: Annotated,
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
    let mailbox =
        listed.extract_if(.., |&mut it| finding::is_mailbox(&manifest.variables[it])).last();
    Unit { id, manifest, origin, file, listed, streams, mailbox, names: Names::default() }
}

fn close(id: UnitId) {
    if state::is_forked_child() {
        return;
    }
    let (unit, is_exiting) =
        state::with(|it| (it.ledger.unit(id).cloned(), it.notes.exit.is_some()));
    let Some(unit) = unit else { return };
    if is_exiting {
        // Nothing is unmapped, so nothing need be waited for or freed.
        Shared.retire(id, Duration::ZERO);
        return;
    }
    hidden::before_unload(&unit);
    if unit.language() == Language::Cuda && state::with(|state| state.ledger.len()) == 1 {
        warn_if_no_launch_was_seen();
    }
    unload::remove(&unit);
}

fn warn_if_no_launch_was_seen() {
    // Only at exit has the driver shut down: a library that is closed unused is no news.
    if !state::has_launched()
        && settings::wants_dump()
        && Driver::find().is_some_and(Driver::has_shut_down)
    {
        say(
            "devshadow: warning: there is no dump, since no launch was seen; if the program has one, use `devshadow run`\n",
        );
    }
}
