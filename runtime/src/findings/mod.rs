//! The host side of `--sanitize`: a mailbox for each context, and the thread that reads them.
//! `formats/src/finding.rs` has the scheme.

mod reader;
mod suppressions;

use std::sync::Arc;

use devshadow_formats::finding::mailbox;

use crate::gpu::{self, Context, Mapped};
use crate::reach::route::Route;
use crate::state::{self, Unit, settings};
use crate::sys::error::{Result, warn};
use crate::sys::gpu::Stream;

pub use self::reader::dismiss;

/// Before a launch, tells the unit's checks where to report. Threads that race here do the same.
pub fn connect(unit: &Unit, route: &Route, context: Context) -> Result {
    let (Some(index), gpu) = (unit.mailbox, route.gpu()) else { return Ok(()) };
    // Not on a helper thread: this one may hold the dynamic loader's lock.
    reader::refresh();
    gpu::within(gpu, context, Stream::DEFAULT, || {
        let variable = route.address(index)?;
        let known = state::with(|state| state.notes.findings.mailboxes.get(&context).cloned());
        let mailbox = match known {
            Some(mailbox) => mailbox,
            None => {
                let new = Arc::new(Mapped::new(gpu, mailbox::SIZE)?);
                let kept = state::with(|state| {
                    state.notes.findings.mailboxes.entry(context).or_insert(new.clone()).clone()
                });
                if !Arc::ptr_eq(&kept, &new) {
                    new.unpin(gpu);
                }
                kept
            }
        };
        gpu::aside(gpu, |stream| {
            gpu::write(gpu, variable, &mailbox.on_device.to_le_bytes(), stream)
        })
    })
}

/// A kernel waits for its own report, so this has work only if the reader was held up.
pub fn drain(context: Context) {
    let mailbox = state::with(|state| state.notes.findings.mailboxes.get(&context).cloned());
    if mailbox
        .is_some_and(|it| !gpu::poll(settings::patience_with_readers(), || reader::is_empty(&it)))
    {
        warn(format_args!(
            "some findings on device {} are not reported: the last report has not ended",
            context.device
        ));
    }
}

/// Takes the mailboxes of contexts that have ended. The caller unpins them, unless CUDA has.
pub fn take_mailboxes(has_ended: impl Fn(Context) -> bool) -> Vec<(Context, Arc<Mapped>)> {
    state::with(|state| {
        state.notes.findings.mailboxes.extract_if(.., |&it, _| has_ended(it)).collect()
    })
}
