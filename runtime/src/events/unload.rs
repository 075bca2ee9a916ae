//! Taking units out: when their library is closed, their image unloaded or their context gone.

use std::sync::Arc;

use devshadow_formats::manifest::Language;

use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::reach::{pinned, route};
use crate::sinks::dump::each_launch;
use crate::state::{self, Notes, Shared, Unit, settings};
use crate::streams::{connect, pool};
use crate::sys::error::warn;
use crate::sys::process::Dso;
use crate::{findings, tool};

/// Its last read is over.
pub fn remove(unit: &Arc<Unit>) {
    if !Shared.retire(unit.id, settings::patience()) {
        warn(format_args!("{} is unloaded while another thread is using it", unit.manifest.source));
    }
    pinned::release(unit);
    tool::serving(unit).for_each(|tool| tool.release(unit));
    if unit.table().is_some() && unit.dso() == Dso::own() && Shared.with(|ledger| ledger.len()) == 1
    {
        stop_listening();
    }
    state::with(|state| {
        let (ledger, notes) = (&mut state.ledger, &mut state.notes);
        ledger.remove(unit.id);
        notes.dormant.remove(&unit.id);
        notes.launch_readings.labelled.remove(&unit.id);
        for context in ledger.contexts() {
            for &index in &unit.streams {
                notes.streams.connections.remove(&(unit.id, context, index));
            }
        }
        if unit.table().is_none() {
            return;
        }
        for &index in unit.listed.iter().chain(&unit.streams).chain(&unit.roles) {
            notes.linked.remove(&(unit.dso(), unit.manifest.variables[index].symbol.clone()));
        }
        // This copy of the library is about to go, and must leave nothing behind.
        if ledger.is_empty() && unit.dso() == Dso::own() {
            ledger.clear();
            *notes = Notes::new();
        }
    });
}

/// For a copy of the library that is being unloaded, after its last read.
pub fn stop_listening() {
    state::with(|state| {
        (state.notes.wants_trace, state.notes.wants_each_launch) = (false, false);
        state.notes.callbacks.retain(|callback| !callback.is_for_records());
    });
    pool::dismiss();
    findings::dismiss();
    free_buffers(|_| true, false);
    // A destructor may still launch, and its kernel must not use those buffers.
    Shared.with(|ledger| ledger.prepare_again(0));
}

/// Frees the memory that streams, findings, tools and the readings after launches have in some contexts.
pub fn free_buffers(is_theirs: impl Fn(Context) -> bool + Copy, was_reset: bool) {
    let (channels, blocks) =
        (connect::take_channels(is_theirs), each_launch::take_blocks(is_theirs));
    let channels = channels.iter().map(|(context, it)| (*context, it.host(), Some(it.address())));
    let blocks = blocks.iter().map(|it| (it.context, &it.host, it.detour));
    let mut others = findings::take_mailboxes(is_theirs);
    others.extend(tool::all().flat_map(|tool| tool.take_buffers(&is_theirs)));
    let others = others.iter().map(|(context, it)| (*context, &**it, None));
    for (context, host, on_device) in channels.chain(blocks).chain(others) {
        // CUDA's reset frees both kinds of memory, and HIP's only the device's.
        let place = Shared.with(|ledger| ledger.place(context));
        if context.language == Language::Cuda && (was_reset || place.is_gone()) {
            continue;
        }
        _ = route::without_unit(context.language, |gpu| {
            gpu::enter(gpu, context, || {
                host.unpin(gpu);
                on_device.filter(|_| !was_reset).map_or(Ok(()), |address| gpu.free(address))
            })
        });
    }
}

/// A context takes its modules with it.
pub fn forget_modules_of(context: Context) {
    for unit in state::units().iter().filter(|unit| unit.home() == Some(context)) {
        state::with(|state| unit.image().map(|image| state.notes.images.remove(&image)));
        remove(unit);
    }
}
