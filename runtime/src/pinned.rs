//! Pinned variables: host memory whose address each device must be told.

use devshadow_formats::manifest::{Kind, Variable};

use crate::access::on_device;
use crate::error::die;
use crate::registry::Unit;
use crate::sys::Stream;

fn of(unit: &Unit) -> impl Iterator<Item = (usize, &Variable)> {
    unit.manifest.variables.iter().enumerate().filter(|(_, variable)| variable.kind == Kind::Pinned)
}

/// Ends the process if it fails: the kernel that is about to start would follow a null pointer.
pub fn give_addresses(unit: &Unit, device: i32) {
    for (index, variable) in of(unit) {
        // An error here means that the unit was unloaded meanwhile, and needs nothing.
        _ = unit.with(|raw, gpu| {
            let give = |stream| {
                let address =
                    gpu.pin(raw.pinned_storage(index).0, variable.size.max(1) as usize)?;
                gpu.write(gpu.symbol_address(raw.shadow(index))?, &address.to_ne_bytes(), stream)
            };
            match on_device(gpu, device, Stream::DEFAULT, || gpu.aside(give)) {
                // After a fault no kernel can start until a reset, which brings us here again.
                Err(_) if gpu.wait_for_device().is_err() => Ok(()),
                Err(error) => die(error.while_doing(format_args!(
                    "pin `{}` for device {device}",
                    variable.name.readable()
                ))),
                Ok(()) => Ok(()),
            }
        });
    }
}

pub fn release(unit: &Unit) {
    for (index, _) in of(unit) {
        // It fails where another unit has the same variable and has released it.
        _ = unit.with(|raw, gpu| gpu.unpin(raw.pinned_storage(index).0));
    }
}
