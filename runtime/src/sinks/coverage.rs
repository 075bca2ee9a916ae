//! Adding a context's profile counts to the host's counters.

use crate::gpu::{self, Context};
use crate::reach::route;
use crate::state::{self, Unit};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Stream;

/// Adds what was counted since the last time. Zeroing the slots instead would lose what a
/// running kernel adds in between. The caller has a claim on the context.
pub fn collect(unit: &Unit, context: Context, life: u32) -> Result {
    let Some((profile, table)) = unit.manifest.profile.as_ref().zip(unit.table()) else {
        return Ok(());
    };
    let slots_row = unit.manifest.variables.len();
    route::with(unit, |route| {
        let (layout, bytes) = route.in_stream(context, Stream::DEFAULT, |stream| {
            let read = |row, symbol, out: &mut [u8]| {
                gpu::read(route.gpu(), route.row_address(row, symbol, false)?, out, stream)
            };
            let mut id = [0; 8];
            read(slots_row + 1, &profile.layout_symbol, &mut id)?;
            let layout = profile.layouts.iter().find(|layout| layout.id == u64::from_ne_bytes(id));
            let layout = layout.ok_or_else(|| {
                let why = "the image is not the one that the host code was compiled with";
                Error::new(Status::Internal, why)
            })?;
            let mut bytes = vec![0; layout.size() as usize];
            read(slots_row, &profile.slots_symbol, &mut bytes).map(|()| (layout, bytes))
        })?;

        let mut totals = vec![0_u64; layout.slots.len()];
        for copy in bytes.as_chunks().0.chunks(layout.stride as usize) {
            for (total, count) in totals.iter_mut().zip(copy) {
                *total = total.wrapping_add(u64::from_ne_bytes(*count));
            }
        }
        let now = (life, totals.clone());
        let before = state::with(|state| state.notes.counted.insert((unit.id, context), now));
        let before = before.filter(|(then, _)| *then == life).unwrap_or_default().1;
        for (slot, (shares, total)) in layout.slots.iter().zip(totals).enumerate() {
            let count = total.wrapping_sub(before.get(slot).copied().unwrap_or(0));
            for share in shares {
                table.add_to_counter(
                    share.function,
                    share.counter,
                    count.wrapping_mul(share.weight),
                );
            }
        }
        Ok(())
    })
}
