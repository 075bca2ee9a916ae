//! Adding a context's profile counts to the host's counters.

use devshadow_formats::environment::Note;
use devshadow_formats::profile::{Layout, Profile};

use super::notes;
use crate::gpu::{self, Context};
use crate::reach::route;
use crate::state::{self, Counted, Unit};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Stream;

/// Adds what was counted since the last time. Zeroing the slots instead would lose what a
/// running kernel adds in between. The caller has a claim on the context.
pub fn collect(unit: &Unit, context: Context, life: u32) -> Result {
    let Some((profile, table)) = unit.manifest.profile.as_ref().zip(unit.table()) else {
        return Ok(());
    };
    let (slots_row, key) = (unit.manifest.variables.len(), (unit.id, context));
    let before = state::with(|state| state.notes.counted.get(&key).cloned());
    let before = before.filter(|before| before.life == life);
    route::with(unit, |route| {
        let (layout, bytes) = route.in_stream(context, Stream::DEFAULT, |stream| {
            let read = |row, symbol, size| {
                let (from, mut bytes) = (route.row_address(row, symbol, false)?, vec![0; size]);
                gpu::read(route.gpu(), from, &mut bytes, stream).map(|()| bytes)
            };
            let layout = match &before {
                Some(before) => before.layout,
                None => layout_named(profile, &read(slots_row + 1, &profile.layout_symbol, 8)?)?,
            };
            let size = profile.layouts[layout].size() as usize;
            Ok((layout, read(slots_row, &profile.slots_symbol, size)?))
        })?;

        let counts = counts(profile, &profile.layouts[layout], &bytes);
        for (function, counts) in counts.iter().enumerate() {
            for (counter, count) in counts.iter().enumerate() {
                let given = before.as_ref().map_or(0, |before| before.counts[function][counter]);
                if *count != given {
                    table.add_to_counter(function, counter, count.wrapping_sub(given));
                }
            }
        }
        let now = Counted { life, layout, counts: counts.into() };
        state::with(|state| state.notes.counted.insert(key, now));
        Ok(())
    })
}

fn layout_named(profile: &Profile, id: &[u8]) -> Result<usize> {
    let Some(index) = profile.layouts.iter().position(|layout| layout.id.to_ne_bytes() == id)
    else {
        let why = "the image is not the one that the host code was compiled with";
        return Err(Error::new(Status::Internal, why));
    };
    notes::leave(Note::Layout, profile.layouts[index].id.to_string());
    Ok(index)
}

/// Each function's counters, from the bytes of the slot array.
fn counts(profile: &Profile, layout: &Layout, bytes: &[u8]) -> Vec<Vec<u64>> {
    let mut totals = vec![0_u64; layout.slots.len()];
    for copy in bytes.as_chunks().0.chunks(layout.stride as usize) {
        for (total, count) in totals.iter_mut().zip(copy) {
            *total = total.wrapping_add(u64::from_ne_bytes(*count));
        }
    }
    let mut counts =
        Vec::from_iter(profile.functions.iter().map(|it| vec![0_u64; it.counters as usize]));
    for (shares, total) in layout.slots.iter().zip(totals) {
        for share in shares {
            let count = &mut counts[share.function as usize][share.counter as usize];
            *count = count.wrapping_add(total.wrapping_mul(share.weight));
        }
    }
    // A count that is the difference of others can be below zero while a kernel runs.
    counts.iter_mut().flatten().for_each(|count| *count = (*count as i64).max(0) as u64);
    counts
}
