//! Taking units out: when their library is closed, their image unloaded or their context gone.

use std::sync::Arc;

use devshadow_formats::manifest::Language;

use crate::findings;
use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::reach::{pinned, route};
use crate::sinks::dump::each_launch;
use crate::state::{self, Notes, Shared, Unit, settings};
use crate::streams::{connect, crew};
use crate::sys::error::warn;
use crate::sys::process::Dso;

/// Its last read is over.
pub fn remove(unit: &Arc<Unit>) {
    if !Shared.retire(unit.id, settings::patience()) {
        warn(format_args!("{} is unloaded while another thread is using it", unit.manifest.source));
    }
    pinned::release(unit);
    findings::forget_runtime(unit);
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
            notes.counted.remove(&(unit.id, context));
            for &index in &unit.streams {
                notes.streams.connections.remove(&(unit.id, context, index));
            }
        }
        if unit.table().is_none() {
            return;
        }
        for &index in unit.listed.iter().chain(&unit.streams).chain(&unit.mailbox) {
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
    crew::dismiss();
    findings::dismiss();
    free_buffers(|_| true, false);
    // A destructor may still launch, and its kernel must not use those buffers.
    Shared.with(|ledger| ledger.prepare_again(0));
}

/// Frees the memory that streams, findings and the readings after launches have in some contexts.
pub fn free_buffers(is_theirs: impl Fn(Context) -> bool + Copy, was_reset: bool) {
    let (channels, blocks) =
        (connect::take_channels(is_theirs), each_launch::take_blocks(is_theirs));
    let channels = channels.iter().map(|(context, it)| (*context, it.host(), Some(it.address())));
    let blocks = blocks.iter().map(|it| (it.context, &it.host, it.detour));
    let mailboxes = findings::take_mailboxes(is_theirs);
    let mailboxes = mailboxes.iter().map(|(context, it)| (*context, &**it, None));
    for (context, host, on_device) in channels.chain(blocks).chain(mailboxes) {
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
