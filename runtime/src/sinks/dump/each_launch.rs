//! `DEVSHADOW_EACH_LAUNCH`: a reading after each launch, which the program does not wait for.
//!
//! The launch's own stream copies the variables to pinned memory. A later launch or last read
//! adds the copies that have arrived to the dump.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use devshadow_formats::dump::stream::{Bytes, Moment, Reading};
use devshadow_formats::manifest::Kind;
use devshadow_formats::trace::Launch;

use super::{Dump, describe};
use crate::gpu::{self, Context, Mapped};
use crate::lifecycle::Owner;
use crate::reach::route::{self, Route};
use crate::state::streams::{Block, PendingReading};
use crate::state::{self, Shared, Unit, settings};
use crate::sys::error::{Result, warn};
use crate::sys::gpu::{Calls, Stream};

const BLOCK_BYTES: usize = 4 << 20;
/// With this much under way, a launch waits for earlier ones.
const MOST_BYTES: usize = 256 << 20;
/// Each write to the dump has a fixed cost, so readings are gathered for this long.
const WRITE_EVERY: Duration = Duration::from_millis(100);
const WORD: usize = 8;

/// For a launch that has just been put in `stream`.
pub fn start(launch: &Launch, units: &[Arc<Unit>], context: Context, stream: Stream) {
    for unit in units.iter().filter(|unit| !unit.listed.is_empty() && route::is_open(unit)) {
        let started = route::with(unit, |route| {
            gpu::within(route.gpu(), context, stream, || copy(route, unit, context, stream))
        });
        match started {
            Ok((block, offset)) => {
                let reading =
                    PendingReading { launch: launch.clone(), unit: unit.clone(), block, offset };
                state::with(|state| state.notes.launch_readings.pending.push(reading));
            }
            Err(error) => warn(error.while_doing(format_args!(
                "read {} after launch {}",
                unit.manifest.source, launch.number
            ))),
        }
    }
    let written_at = state::with(|state| state.notes.launch_readings.written_at);
    if written_at.is_none_or(|then| then.elapsed() >= WRITE_EVERY) {
        write(|_| false);
    }
}

/// Each variable's index and place in a reading, and the size of that.
fn layout(unit: &Unit) -> (Vec<(usize, usize)>, usize) {
    let mut end = WORD;
    let place = |&index: &usize| {
        let (variable, start) = (&unit.manifest.variables[index], end);
        end += (variable.size as usize).next_multiple_of(WORD);
        (index, start)
    };
    (unit.listed.iter().map(place).collect(), end)
}

fn copy(
    route: &Route,
    unit: &Unit,
    context: Context,
    stream: Stream,
) -> Result<(Arc<Block>, usize)> {
    let (gpu, (places, size)) = (route.gpu(), layout(unit));
    let (block, offset) = room(gpu, context, size, unit.pinned().next().is_some())?;
    block.host.pages.half_word(offset).store(0, Ordering::Release);
    for (index, place) in places {
        let (variable, place) = (&unit.manifest.variables[index], offset + place);
        let from = match (variable.kind, block.detour) {
            _ if variable.size == 0 => continue,
            // A copy from host memory to host memory would wait for the stream.
            (Kind::Pinned, Some(detour)) => {
                gpu.start_copy(
                    detour + place,
                    unit.pinned_storage(index).address(),
                    variable.size as usize,
                    stream,
                )?;
                detour + place
            }
            _ => route.address(index)?,
        };
        gpu.start_copy(block.host.pages.address() + place, from, variable.size as usize, stream)?;
    }
    gpu.start_write(block.host.on_device + offset, 1, stream)?;
    Ok((block, offset))
}

fn room(
    gpu: &dyn Calls,
    context: Context,
    size: usize,
    needs_detour: bool,
) -> Result<(Arc<Block>, usize)> {
    let take = |(block, taken): &mut (Arc<Block>, usize)| {
        if Arc::strong_count(block) == 1 {
            *taken = 0;
        }
        let suits = block.context == context && (block.detour.is_some() || !needs_detour);
        (suits && *taken + size <= block.host.pages.size())
            .then(|| (block.clone(), std::mem::replace(taken, *taken + size)))
    };
    let mut found = None;
    gpu::poll(settings::timeout(), || {
        let is_at_limit = state::with(|state| {
            let readings = &mut state.notes.launch_readings;
            found = readings.blocks.iter_mut().find_map(take);
            let held: usize = readings.blocks.iter().map(|(it, _)| it.host.pages.size()).sum();
            held >= MOST_BYTES && !readings.pending.is_empty()
        });
        let must_wait = found.is_none() && is_at_limit;
        if must_wait {
            write(|_| false);
        }
        !must_wait
    });
    found.map(Ok).unwrap_or_else(|| {
        let whole = size.max(BLOCK_BYTES);
        let detour = needs_detour.then(|| gpu.allocate(whole)).transpose()?;
        let block = Arc::new(Block {
            context,
            life: Shared.with(|ledger| ledger.life(context)),
            detour,
            host: Mapped::new(gpu, whole)?,
        });
        state::with(|state| state.notes.launch_readings.blocks.push((block.clone(), size)));
        Ok((block, 0))
    })
}

/// Adds the readings that have arrived to the dump. Those that are `given_up` go in with no values.
pub fn write(given_up: impl Fn(&PendingReading) -> bool) {
    let has_arrived =
        |it: &PendingReading| it.block.host.pages.half_word(it.offset).load(Ordering::Acquire) != 0;
    let due: Vec<_> = state::with(|state| {
        let readings = &mut state.notes.launch_readings;
        readings.written_at = Some(Instant::now());
        let due = readings.pending.extract_if(.., |it| has_arrived(it) || given_up(it));
        due.map(|it| (readings.labelled.insert(it.unit.id), it)).collect()
    });
    let Some(mut dump) = (!due.is_empty()).then(Dump::asked_for).flatten() else { return };
    for of_one_block in due.chunk_by(|(_, a), (_, b)| Arc::ptr_eq(&a.block, &b.block)) {
        let readings = of_one_block
            .iter()
            .map(|(is_first, it)| reading(&dump.prefix, it, has_arrived(it), *is_first));
        if let Err(error) = dump.add(&Vec::from_iter(readings)) {
            state::with(|state| state.notes.wants_each_launch = false);
            return warn(format_args!("{error}; no more launches are read"));
        }
    }
}

fn reading<'a>(
    prefix: &str,
    pending: &'a PendingReading,
    has_arrived: bool,
    with_labels: bool,
) -> Reading<Bytes<'a>> {
    let PendingReading { launch, unit, block, offset } = pending;
    let variable = |(index, place): (usize, usize)| {
        let variable = &unit.manifest.variables[index];
        let value = match has_arrived {
            true => Ok(block.host.pages.bytes(offset + place, variable.size as usize).to_vec()),
            false => Err("its launch has failed, or has not ended".into()),
        };
        describe(unit, index, value, None, with_labels)
    };
    let copy = super::copy_id(block.context, block.life);
    Reading {
        id: format!("{prefix}-{}-{copy}@{}", unit.id, launch.number),
        pid: Some(std::process::id()),
        point: Moment::Launch,
        unit: unit.manifest.source.clone(),
        cuid: unit.manifest.cuid.clone(),
        device: Some(block.context.device),
        launch: Some(launch.clone()),
        variables: layout(unit).0.into_iter().map(variable).collect(),
    }
}

/// Takes a context's blocks out of use. The caller unpins them, unless CUDA has.
pub fn take_blocks(is_theirs: impl Fn(Context) -> bool) -> Vec<Arc<Block>> {
    write(|reading| is_theirs(reading.block.context));
    state::with(|state| {
        let theirs =
            state.notes.launch_readings.blocks.extract_if(.., |(it, _)| is_theirs(it.context));
        theirs.map(|(block, _)| block).collect()
    })
}
