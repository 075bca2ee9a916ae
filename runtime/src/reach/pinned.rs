//! Pinned variables: host memory whose address each context must be told.

use super::route::Route;
use crate::gpu::{self, Context};
use crate::state::{self, Unit};
use crate::sys::error::die;
use crate::sys::gpu::{Calls, Driver, Stream};

/// Ends the process if it fails: the kernel that is about to start would follow a null pointer.
pub fn give_addresses(unit: &Unit, route: &Route, context: Context) {
    let gpu = route.gpu();
    for (index, variable) in unit.pinned() {
        let give = |stream| {
            let storage = unit.pinned_storage(index).address();
            let address = gpu::pin(gpu, storage, variable.size.max(1) as usize)?;
            state::with(|state| state.notes.pinned.insert((unit.id, context)));
            gpu::write(gpu, route.address(index)?, &address.to_ne_bytes(), stream)
        };
        let given = gpu::within(gpu, context, Stream::DEFAULT, || gpu::aside(gpu, give));
        // After a fault, a reset brings us here again.
        if let Err(error) = given
            && !error.stops_kernels()
        {
            let (name, device) = (variable.name.readable(), context.device);
            die(error.while_doing(format_args!("pin `{name}` for device {device}")))
        }
    }
}

/// For a unit whose memory is about to go, and on which no lease is left.
pub fn release(unit: &Unit) {
    if unit.pinned().next().is_none() {
        return;
    }
    let places: Vec<_> = state::with(|state| {
        let contexts = state.notes.pinned.extract_if(.., |&(id, _)| id == unit.id);
        contexts.map(|(_, context)| state.ledger.place(context)).collect()
    });
    let (Some(place), Ok(route)) = (places.iter().find(|it| !it.is_gone()), Route::to(unit)) else {
        return;
    };
    // A library's own copy of the CUDA runtime may have shut down by now.
    let driver = Driver::known().filter(|driver| driver.language() == unit.language());
    let gpu = driver.as_ref().map_or(route.gpu(), |driver| driver);
    _ = gpu::enter(gpu, place.context, || {
        // It fails where another unit has the same variable and has released it.
        unit.pinned().for_each(|(index, _)| _ = gpu.unpin(unit.pinned_storage(index).address()));
        Ok(())
    });
}
