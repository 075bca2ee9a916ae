//! The last moment at which variables can be read: before exit, a reset or an unload.

use std::sync::Arc;

use devshadow_formats::dump::Point;

use crate::access::NO_HELPER_THREAD;
use crate::error::{Error, Result, Status, warn};
use crate::registry::Unit;
use crate::sys::{Callback, Lock};
use crate::{coverage, dump, launch};

static CALLBACKS: Lock<Vec<Callback>> = Lock::new(Vec::new());

pub fn add_callback(callback: Callback) {
    CALLBACKS.write().push(callback);
}

pub fn remove_callback(callback: Callback) -> Result {
    let mut callbacks = CALLBACKS.write();
    let index = callbacks.iter().rposition(|added| *added == callback);
    callbacks
        .remove(index.ok_or_else(|| Error::new(Status::NotFound, "this callback was not added"))?);
    Ok(())
}

pub fn forget_callbacks() {
    *CALLBACKS.write() = Vec::new();
}

/// Reads what `wanted` picks, among the units and devices that have had a launch.
pub fn run(point: Point, wanted: impl Fn(&Unit, i32) -> bool) {
    if launch::is_forked_child() {
        return;
    }
    // A callback may itself reset the device or exit.
    let is_nested = NO_HELPER_THREAD.replace(true);
    let mut readings = Vec::new();
    for ((_, device), mut units) in launch::unread(wanted) {
        let any = Arc::clone(&units[0]);
        let before = any.with(|_, gpu| gpu.current_device()).ok();
        if before != Some(device) {
            // If this fails, so does each read, and says why.
            _ = any.with(|_, gpu| gpu.set_device(device));
        }
        _ = any.with(|_, gpu| gpu.wait_for_device());
        let callbacks = if is_nested { Vec::new() } else { CALLBACKS.read().clone() };
        callbacks.iter().for_each(|callback| callback.call(point, device));

        launch::mark_read(&mut units, device);
        readings.extend(dump::read(&units, point, device));
        for unit in &units {
            if let Err(error) = coverage::drain(unit, device) {
                warn(format_args!(
                    "the counts of {} on device {device} are lost: {error}",
                    unit.manifest.source
                ));
            }
        }
        // At exit there is no one to put it back for, and doing so would make a context.
        if let Some(before) = before.filter(|&before| before != device && point != Point::Exit) {
            _ = any.with(|_, gpu| gpu.set_device(before));
        }
    }
    dump::write(readings);
    NO_HELPER_THREAD.set(is_nested);
}
