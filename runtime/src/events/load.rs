//! Units that a host object announces, and telling the tool of every unit.

use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::annotation::Annotated;
use devshadow_formats::channel::CONTROL_PREFIX;
use devshadow_formats::manifest::{Language, Manifest, Scope, Variable};
use devshadow_formats::{abi, finding, record};

use super::{checkpoint, launch, unload};
use crate::lifecycle::{Owner, UnitId};
use crate::state::streams::Crew;
use crate::state::{self, Located, Names, Origin, Shared, State, Unit, settings};
use crate::streams::crew;
use crate::sys::callback::Callback;
use crate::sys::error::{Error, Result, Status, say, warn};
use crate::sys::gpu::{Driver, Image};
use crate::sys::host_table::HostTable;
use crate::sys::loader::{self, File};

pub fn host_unit(table: HostTable) {
    if table.version() > abi::VERSION {
        return warn(
            "an object was compiled with a newer devshadow than was linked; its variables are left out",
        );
    }
    let manifest =
        match record::decode_annotated(table.record()).map(|mut manifests| manifests.pop()) {
            Ok(Some(manifest)) if !state::is_forked_child() => manifest,
            Ok(_) => return,
            Err(error) => return warn(format_args!("an object's variables are left out: {error}")),
        };
    let (dso, file, is_relocatable) =
        (table.dso(), loader::file_at(table.address()), table.is_relocatable());
    let library = take_over_image(&manifest, file);
    let origin = Origin::Host { table, dso, library: library.unwrap_or(0).into() };
    let id = add(manifest, origin, file, |state, symbol, scope| {
        !is_relocatable || scope == Scope::Unit || state.notes.linked.insert((dso, symbol.into()))
    });
    dso.at_close(move || close(id));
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
    let (Image::Library(handle) | Image::Module(handle)) = earlier.image()?;
    Some(handle)
}

/// `is_listed` says, from its symbol and scope, whether a variable is new.
pub(super) fn add(
    manifest: Annotated,
    origin: Origin,
    file: Option<File>,
    mut is_listed: impl FnMut(&mut State, &str, Scope) -> bool,
) -> UnitId {
    state::note_settings();
    let is_bare =
        |it: &Variable| it.name.starts_with(CONTROL_PREFIX) && manifest.stream(it).is_none();
    if manifest.variables.iter().any(is_bare) {
        warn(format_args!(
            "the streams of {} are left out: its manifest has lost its annotations",
            manifest.source
        ));
    }
    let names = Names::of(&manifest);
    let (unit, callbacks) = state::with(|state| {
        let variables = manifest.variables.iter().enumerate();
        let listed = variables.filter(|(_, it)| is_listed(state, &it.symbol, it.scope));
        let (streams, mut listed): (_, Vec<_>) = listed
            .map(|(index, _)| index)
            .partition(|&index| manifest.stream(&manifest.variables[index]).is_some());
        let mailbox =
            listed.extract_if(.., |&mut it| finding::is_mailbox(&manifest.variables[it])).last();
        let (language, home) = (manifest.language, origin.home());
        let make =
            |id| Arc::new(Unit { id, manifest, origin, file, listed, streams, mailbox, names });
        let unit = state.ledger.add(language, home, make);
        if let Some(image) = unit.image() {
            state.notes.images.entry(image).or_default().push(unit.id);
        }
        (unit, state.notes.callbacks.clone())
    });
    if unit.has_counters() {
        checkpoint::begin();
    }
    tell(&callbacks, &unit);
    unit.id
}

fn tell(callbacks: &[Callback], unit: &Arc<Unit>) {
    if !unit.listed.is_empty() && callbacks.iter().any(Callback::is_for_units) {
        let variables: Vec<_> = unit.variables().iter().map(Located::describe).collect();
        callbacks.iter().for_each(|callback| callback.tell_of_unit(&variables));
    }
}

/// One that is for units hears of those that are loaded already, and of each unit just once.
pub fn add_callback(callback: Callback) {
    let units: Vec<_> = state::with(|state| {
        state.notes.callbacks.push(callback);
        state.ledger.units().cloned().collect()
    });
    if callback.is_for_records() {
        reconnect().inspect(|crew| _ = crew.tell());
    }
    units.iter().for_each(|unit| tell(&[callback], unit));
}

pub fn remove_callback(callback: Callback) -> Result {
    let removed = state::with(|state| {
        let index = state.notes.callbacks.iter().rposition(|added| *added == callback)?;
        Some(state.notes.callbacks.remove(index))
    });
    removed.ok_or_else(|| Error::new(Status::NotFound, "this callback was not added"))?;
    let crew = (callback.is_for_records() && !state::is_forked_child()).then(reconnect).flatten();
    crew.map_or(Ok(()), |crew| crew.drain())
}

/// Has the next launch connect the streams or disconnect them. Returns the readers, if there are any.
fn reconnect() -> Option<Arc<Crew>> {
    Shared.with(|ledger| ledger.prepare_again(0));
    crew::running()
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
    launch::before_unload(&unit);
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
