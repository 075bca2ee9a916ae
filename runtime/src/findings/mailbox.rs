//! Connecting a unit's kernels to their context's mailbox, and emptying it.

use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::finding::mailbox;

use super::reader::{self, Reader};
use super::sighting;
use crate::gpu::{self, Context, Mapped};
use crate::reach::route::{self, Route};
use crate::state::{self, Unit, settings};
use crate::sys::error::{Result, warn};
use crate::sys::gpu::Stream;

fn of(context: Context) -> Option<Arc<Mapped>> {
    state::with_own(|reader: &mut Reader| reader.mailboxes.get(&context).cloned())
}

/// Before a launch, tells the unit's kernels where to report. Threads that race here do the same.
pub fn connect(unit: &Unit, route: &Route, context: Context) -> Result {
    let (Some(index), gpu) = (unit.mailbox(), route.gpu()) else { return Ok(()) };
    reader::start();
    gpu::within(gpu, context, Stream::DEFAULT, || {
        let place = route.address(index)? + mailbox::ADDRESS;
        let mailbox = match of(context) {
            Some(mailbox) => mailbox,
            None => {
                let new = Arc::new(Mapped::new(gpu, mailbox::SIZE)?);
                let kept = state::with_own(|reader: &mut Reader| {
                    reader.mailboxes.entry(context).or_insert(new.clone()).clone()
                });
                if !Arc::ptr_eq(&kept, &new) {
                    new.unpin(gpu);
                }
                kept
            }
        };
        gpu::aside(gpu, |stream| gpu::write(gpu, place, &mailbox.on_device.to_le_bytes(), stream))
    })?;
    read_backlog(unit, context)
}

/// Reports what the unit's kernels have found while it was not connected.
pub fn read_backlog(unit: &Unit, context: Context) -> Result {
    let Some(index) = unit.mailbox() else { return Ok(()) };
    let backlog = route::with(unit, |route| {
        let gpu = route.gpu();
        let read = |stream| {
            let (address, mut bytes) = (route.address(index)?, vec![0; 8]);
            gpu::read(gpu, address + mailbox::TAKEN, &mut bytes, stream)?;
            if bytes == [0; 8] {
                return Ok(None);
            }
            bytes.resize(mailbox::BACKLOG_SIZE, 0);
            gpu::read(gpu, address, &mut bytes, stream).map(|()| Some(bytes))
        };
        gpu::within(gpu, context, Stream::DEFAULT, || gpu::aside(gpu, read))
    })?;
    backlog.inspect(|bytes| reader::report_backlog(bytes));
    Ok(())
}

/// A kernel waits for its own report, so this has work only if the reader was held up.
pub fn drain(context: Context) {
    let limit = settings::timeout().max(Duration::from_secs(1));
    if of(context).is_some_and(|it| !gpu::poll(limit, || reader::is_empty(&it))) {
        warn(format_args!(
            "some findings on device {} are not reported: the last report has not ended",
            context.device
        ));
        sighting::fail();
    }
}
