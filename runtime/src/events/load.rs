//! Adding units: those that host objects announce, and those of loaded images.

use std::sync::Arc;
use std::time::Duration;

use devshadow_common::logging;
use devshadow_formats::channel::CONTROL_PREFIX;
use devshadow_formats::finding::MAILBOX_ROLE;
use devshadow_formats::manifest::{Language, Manifest, Variable};
use devshadow_formats::record;

use super::{callbacks, checkpoint, dormant, hidden, synchronize, unload};
use crate::lifecycle::{Owner, UnitId};
use crate::sinks::stale;
use crate::state::{self, Origin, Shared, Unit, settings};
use crate::sys::error::{say, warn};
use crate::sys::gpu::{Driver, Image};
use crate::sys::host_table::HostTable;
use crate::sys::loader::{self, File};
use crate::tool;

pub fn host_unit(table: HostTable) {
    if !table.is_of_this_release() {
        let manifest = record::decode_all(table.record()).ok().and_then(|mut all| all.pop());
        tool::refuse_other_release(manifest.map_or("an object".into(), |it| it.source));
    }
    if state::is_forked_child() {
        return;
    }
    start();
    let file = loader::file_at(table.address());
    let id = dormant::add(table, file).or_else(|| {
        let manifest = dormant::decode(table)?;
        let origin = Origin::host(table, take_over_image(&manifest, file));
        Some(add(manifest, origin, file))
    });
    id.inspect(|&id| table.dso().at_close(move || close(id)));
}

/// Notes what the environment asks for, and makes way for this run's files.
pub fn start() {
    logging::start("library", say);
    state::note_settings();
    stale::remove();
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

pub(super) fn add(manifest: Manifest, origin: Origin, file: Option<File>) -> UnitId {
    // An earlier unit may have a variable that this one shares.
    dormant::wake();
    check_roles(&manifest);
    let (unit, callbacks) = state::with(|state| {
        let (language, home) = (manifest.language, origin.home());
        let make = |id| Arc::new(dormant::describe(&mut state.notes, id, manifest, origin, file));
        let unit = state.ledger.add(language, home, make);
        if let Some(image) = unit.image() {
            state.notes.images.entry(image).or_default().push(unit.id);
        }
        (unit, state.notes.callbacks.clone())
    });
    log::debug!(
        "loaded {}, with {} variables, {} streams and the tools {:?}",
        unit.manifest.source,
        unit.listed.len(),
        unit.streams.len(),
        Vec::from_iter(tool::serving(&unit).map(|it| it.name()))
    );
    if checkpoint::are_wanted_by(&unit) {
        checkpoint::begin();
    }
    if tool::serving(&unit).any(|tool| tool.follows_launches()) {
        synchronize::follow();
    }
    tool::serving(&unit).for_each(|tool| tool.load(&unit));
    if unit.mailbox().is_some() {
        hidden::allow_for();
    }
    callbacks::tell(&callbacks, &unit);
    unit.id
}

/// An image has no format of its own to check, but another release gives its variables other roles.
fn check_roles(manifest: &Manifest) {
    let is_stream = |it: &Variable| it.name.starts_with(CONTROL_PREFIX);
    let is_known = |it: &Variable| {
        let mut roles = tool::all().flat_map(|tool| tool.roles()).chain([&MAILBOX_ROLE]);
        it.role().is_none() || is_stream(it) || roles.any(|role| it.has_role(role))
    };
    if !manifest.variables.iter().all(is_known) {
        tool::refuse_other_release(&manifest.source);
    }
    if manifest.variables.iter().any(|it| is_stream(it) && manifest.stream(it).is_none()) {
        warn(format_args!(
            "the streams of {} are left out: its manifest has lost its annotations",
            manifest.source
        ));
    }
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
