//! Moving a device's profile counts into the host's counters.

use crate::access::on_device;
use crate::error::{Error, Result, Status};
use crate::registry::Unit;
use crate::sys::Stream;

/// Leaves the device's slots at zero, so that nothing is counted twice.
pub fn drain(unit: &Unit, device: i32) -> Result {
    let Some(profile) = &unit.manifest.profile else {
        return Ok(());
    };
    let (slots_row, stream) = (unit.manifest.variables.len(), Stream::DEFAULT);
    unit.with(|raw, gpu| {
        on_device(gpu, device, stream, || {
            let mut id = [0; 8];
            gpu.read(gpu.symbol_address(raw.shadow(slots_row + 1))?, &mut id, stream)?;
            let layout = profile.layouts.iter().find(|layout| layout.id == u64::from_ne_bytes(id));
            let layout = layout.ok_or_else(|| {
                Error::new(
                    Status::Internal,
                    "the image is not the one that the host code was compiled with",
                )
            })?;

            let (address, mut bytes) =
                (gpu.symbol_address(raw.shadow(slots_row))?, vec![0; layout.size() as usize]);
            gpu.read(address, &mut bytes, stream)?;
            gpu.zero(address, bytes.len(), stream)?;
            let mut totals = vec![0_u64; layout.slots.len()];
            for copy in bytes.as_chunks().0.chunks(layout.stride as usize) {
                totals.iter_mut().zip(copy).for_each(|(total, count)| {
                    *total = total.wrapping_add(u64::from_ne_bytes(*count))
                });
            }
            for (shares, total) in layout.slots.iter().zip(totals) {
                shares.iter().for_each(|share| {
                    raw.add_to_counter(
                        share.function,
                        share.counter,
                        total.wrapping_mul(share.weight),
                    )
                });
            }
            Ok(())
        })
    })
}
