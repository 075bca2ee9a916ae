//! The host side of `--sanitize`. `formats/src/finding.rs` has the scheme.
//!
//! | Module         | Job                                                          |
//! |----------------|--------------------------------------------------------------|
//! | `options`      | What `UBSAN_OPTIONS` says                                    |
//! | `suppressions` | Matching a finding against the suppression file              |
//! | `sighting`     | Making a finding, of a kernel or of host code, fail the run  |
//! | `report`       | Handing a kernel's finding to UBSan's runtime                |
//! | `reader`       | The thread that reads each context's mailbox                 |

mod options;
mod reader;
mod report;
mod sighting;
mod suppressions;

use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::finding::mailbox;

use crate::gpu::{self, Context, Mapped};
use crate::reach::route::{self, Route};
use crate::state::{self, CheckedBinary, Unit, settings};
use crate::sys::error::{Result, warn};
use crate::sys::gpu::Stream;
use crate::sys::loader;
use crate::sys::ubsan::Ubsan;

pub use self::reader::dismiss;
pub use self::sighting::after_printing;

/// Before a launch, tells the unit's checks where to report. Threads that race here do the same.
pub fn connect(unit: &Unit, route: &Route, context: Context) -> Result {
    let (Some(index), gpu) = (unit.mailbox, route.gpu()) else { return Ok(()) };
    // Not on a helper thread: this one may hold the dynamic loader's lock.
    find_runtime(unit);
    reader::start();
    gpu::within(gpu, context, Stream::DEFAULT, || {
        let place = route.address(index)? + mailbox::ADDRESS;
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
        gpu::aside(gpu, |stream| gpu::write(gpu, place, &mailbox.on_device.to_le_bytes(), stream))
    })?;
    read_backlog(unit, context)
}

/// Reports what the unit's kernels have found while it was not connected.
pub fn read_backlog(unit: &Unit, context: Context) -> Result {
    let Some(index) = unit.mailbox else { return Ok(()) };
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

fn find_runtime(unit: &Unit) {
    options::get();
    if state::with(|state| {
        state.notes.findings.binaries.get(&unit.file).is_none_or(|it| it.runtime.is_none())
    }) {
        let path = loader::paths(|file| Some(file) == unit.file).pop();
        let found = CheckedBinary { path, runtime: Ubsan::find(unit.file).map(Arc::new) };
        state::with(|state| state.notes.findings.binaries.insert(unit.file, found));
    }
}

/// For a unit whose library is being unloaded, perhaps with UBSan's runtime in it.
pub fn forget_runtime(unit: &Unit) {
    let is_hosts = unit.mailbox.is_some() && unit.table().is_some();
    let known =
        state::with(|state| is_hosts.then(|| state.notes.findings.binaries.remove(&unit.file)));
    if let Some(runtime) = known.flatten().and_then(|it| it.runtime) {
        gpu::poll(settings::patience(), || Arc::strong_count(&runtime) == 1);
    }
}

/// A kernel waits for its own report, so this has work only if the reader was held up.
pub fn drain(context: Context) {
    let mailbox = state::with(|state| state.notes.findings.mailboxes.get(&context).cloned());
    let limit = settings::timeout().max(Duration::from_secs(1));
    if mailbox.is_some_and(|it| !gpu::poll(limit, || reader::is_empty(&it))) {
        warn(format_args!(
            "some findings on device {} are not reported: the last report has not ended",
            context.device
        ));
        sighting::fail();
    }
}

/// Takes the mailboxes of contexts that have ended. The caller unpins them, unless CUDA has.
pub fn take_mailboxes(has_ended: impl Fn(Context) -> bool) -> Vec<(Context, Arc<Mapped>)> {
    state::with(|state| {
        state.notes.findings.mailboxes.extract_if(.., |&it, _| has_ended(it)).collect()
    })
}
