//! Telling a stream's control variable where its records go, if anyone wants them.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::ffi::CString;
use std::sync::Arc;

use devshadow_formats::channel::{Descriptor, MOST_STREAMS};
use devshadow_formats::manifest::Language;
use devshadow_formats::trace::{self, Entry};

use super::pool;
use crate::channel::Channel;
use crate::gpu::{self, Context};
use crate::reach::route::Route;
use crate::state::streams::{Connection, Opening, ReaderPool, Source, StreamNotes};
use crate::state::{self, Unit, settings};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::{Calls, Stream};

/// Before a launch. Threads that race here do the same, and each is done when it returns.
pub fn unit(unit: &Unit, route: &Route, context: Context) -> Result {
    let (is_wanted, has_been) =
        state::with(|state| (state.notes.wants_records(), state.notes.streams.pool.is_some()));
    if unit.streams.is_empty() {
        return Ok(());
    }
    if !is_wanted && !has_been {
        return disconnect(unit, route, context);
    }
    let (gpu, pool) = (route.gpu(), pool::start());
    gpu::within(gpu, context, Stream::DEFAULT, || {
        let opened = is_wanted.then(|| channel(gpu, context, &pool)).transpose();
        // Even without a channel, the control variable must not keep the address of an earlier one.
        let address = opened.clone().ok().flatten().map_or(0, |channel| channel.address());
        for &index in &unit.streams {
            let Connection { source, channel, .. } = connection(unit, index, context, &pool)?;
            if channel != Some(address) {
                let control = [address as u64, u64::from(source.number) << Descriptor::STREAM_AT];
                let (place, control) = (route.address(index)?, control.map(u64::to_le_bytes));
                gpu::aside(gpu, |stream| gpu::write(gpu, place, control.as_flattened(), stream))?;
                state::with(|state| {
                    let connection =
                        state.notes.streams.connections.entry((unit.id, context, index));
                    connection.and_modify(|it| it.channel = Some(address));
                });
            }
        }
        opened.map(drop)
    })
}

/// For a launch that comes after the readers have gone, and their channel with them.
fn disconnect(unit: &Unit, route: &Route, context: Context) -> Result {
    let gpu = route.gpu();
    for &index in &unit.streams {
        if state::with(|state| {
            state.notes.streams.connections.contains_key(&(unit.id, context, index))
        }) {
            gpu::within(gpu, context, Stream::DEFAULT, || {
                let place = route.address(index)?;
                gpu::aside(gpu, |stream| gpu::write(gpu, place, &[0; 8], stream))
            })?;
        }
    }
    Ok(())
}

fn channel(gpu: &dyn Calls, context: Context, pool: &ReaderPool) -> Result<Arc<Channel>> {
    let mut found = None;
    gpu::poll(settings::patience(), || {
        found = state::with(|state| match state.notes.streams.channels.entry(context) {
            Occupied(known) => Some(known.get().clone()),
            Vacant(free) => {
                free.insert(Opening::UnderWay);
                None
            }
        });
        !matches!(found, Some(Opening::UnderWay))
    });
    if let Some(found) = found {
        return found.channel().ok_or_else(|| Error::new(Status::Gpu, "its context has no buffer"));
    }
    let opened = Channel::open(gpu, settings::channel_shape(pool.size)).map(Arc::new);
    let opening = opened.clone().map_or(Opening::Failed, Opening::Open);
    state::with(|state| state.notes.streams.channels.insert(context, opening));
    pool.tell();
    opened.inspect(|channel| pool.tell_of_gone_readers(channel))
}

fn connection(
    unit: &Unit,
    index: usize,
    context: Context,
    pool: &ReaderPool,
) -> Result<Connection> {
    let key = (unit.id, context, index);
    if let Some(known) = state::with(|state| state.notes.streams.connections.get(&key).cloned()) {
        return Ok(known);
    }
    let stream =
        unit.manifest.stream(&unit.manifest.variables[index]).expect("it is listed as one");
    let (source, device) = (&unit.manifest.source, context.device);
    let [name, c_unit] =
        [&stream.name, source].map(|it| CString::new(it.as_bytes()).unwrap_or_default());
    let id = state::with(|state| {
        state.notes.streams.sources_made += 1;
        state.notes.streams.sources_made
    });
    // A racing thread describes it too, under an id that is never used.
    pool.note(|| {
        Entry::Stream(trace::Source { id, unit: source.clone(), device, stream: stream.clone() })
    });
    let connection = state::with(|state| {
        let notes = &mut state.notes.streams;
        let (number, record_size) = (free_number(notes, id)?, stream.record_size());
        let source = Arc::new(Source { id, number, name, unit: c_unit, device, record_size });
        notes.sources.insert(number, source.clone());
        Some(
            notes
                .connections
                .entry(key)
                .or_insert(Connection { source, channel: None, lost: 0 })
                .clone(),
        )
    });
    pool.tell();
    connection.ok_or_else(|| {
        Error::new(Status::Internal, format!("{MOST_STREAMS} streams are in use already"))
    })
}

/// Numbers go round, so that one is used again as late as can be.
fn free_number(notes: &StreamNotes, id: u32) -> Option<u32> {
    let mut numbers = (0..MOST_STREAMS).map(|step| id.wrapping_add(step) % MOST_STREAMS);
    if id < MOST_STREAMS {
        return numbers.next();
    }
    let taken: BTreeSet<_> = notes.connections.values().map(|it| it.source.number).collect();
    numbers.find(|number| !taken.contains(number))
}

/// Takes the channels of contexts that have ended. The caller unpins them, unless CUDA has.
pub fn take_channels(has_ended: impl Fn(Context) -> bool) -> Vec<(Context, Arc<Channel>)> {
    let (ended, pool) = state::with(|state| {
        let notes = &mut state.notes.streams;
        notes.connections.retain(|&(_, context, _), connection| {
            if has_ended(context) {
                connection.channel = None;
                // HIP's reset leaves variables as they are.
                connection.lost *= u64::from(context.language == Language::Hip);
            }
            !has_ended(context) || context.own.is_none()
        });
        let ended = notes.channels.extract_if(.., |&context, _| has_ended(context));
        (
            ended.filter_map(|(context, it)| Some((context, it.channel()?))).collect(),
            notes.pool.clone(),
        )
    });
    pool.inspect(|pool| _ = pool.tell());
    ended
}
