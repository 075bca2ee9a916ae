//! The thread that takes each finding out of its mailbox.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use devshadow_formats::finding::{Finding, mailbox};
use devshadow_formats::{Error, little_endian};

use super::{report, sighting};
use crate::gpu::{Context, Mapped};
use crate::state;
use crate::sys::error::warn;
use crate::sys::thread::Helper;

/// Also how long a kernel stands still at each new finding.
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Reader {
    pub mailboxes: BTreeMap<Context, Arc<Mapped>>,
    /// The thread goes on for as long as this is set.
    is_reading: bool,
    thread: Option<Helper<()>>,
}

/// Takes the mailboxes of contexts that have ended. The caller unpins them, unless CUDA has.
pub fn take_mailboxes(has_ended: impl Fn(Context) -> bool) -> Vec<(Context, Arc<Mapped>)> {
    state::with_own(|it: &mut Reader| it.mailboxes.extract_if(.., |&it, _| has_ended(it)).collect())
}

/// Does nothing if it is running.
pub fn start() {
    if !state::with_own(|it: &mut Reader| std::mem::replace(&mut it.is_reading, true)) {
        sighting::tell_test_runner("\n");
        let reader = Helper::start(read);
        if reader.is_none() {
            warn("cannot start a thread, so no finding in device code is reported");
            sighting::fail();
        }
        state::with_own(|it: &mut Reader| it.thread = reader);
    }
}

/// For a copy of the library that is about to be unloaded. Its code must outlast the reader.
pub fn dismiss() {
    let reader = state::with_own(|it: &mut Reader| {
        it.is_reading = false;
        it.thread.take()
    });
    reader.map(|reader| reader.join(None));
}

/// The offsets of the slots that have been taken. Warns if there was no room for some finding.
fn slots(taken: u64, size: usize) -> impl Iterator<Item = usize> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let (tickets, bytes) = ((taken >> 32) as usize, taken as u32 as usize);
    let is_full = tickets > mailbox::TICKETS || mailbox::FINDINGS + bytes > size;
    if is_full && !HAS_WARNED.swap(true, Ordering::Relaxed) {
        warn(
            "device code has too many findings, and further ones are not reported; fix some, or narrow `--sanitize`",
        );
        sighting::fail();
    }
    (0..tickets.min(mailbox::TICKETS)).map(|ticket| mailbox::SLOTS + 4 * ticket)
}

/// The slots of the findings that are written and not yet reported.
fn waiting(mailbox: &Mapped) -> impl Iterator<Item = &AtomicU32> {
    let taken = mailbox.pages.word(mailbox::TAKEN).load(Ordering::Acquire);
    let slots = slots(taken, mailbox::SIZE).map(|offset| mailbox.pages.half_word(offset));
    slots.filter(|slot| slot.load(Ordering::Acquire) > mailbox::REPORTED)
}

pub fn is_empty(mailbox: &Mapped) -> bool {
    waiting(mailbox).next().is_none()
}

fn read() {
    let current =
        |it: &mut Reader| it.is_reading.then(|| Vec::from_iter(it.mailboxes.values().cloned()));
    while let Some(mailboxes) = state::with_own(current) {
        for mailbox in mailboxes {
            for slot in waiting(&mailbox) {
                if hand_on(copy_out(&mailbox, slot.load(Ordering::Acquire) as usize)) {
                    mailbox.pages.half_word(mailbox::MUST_HALT).store(1, Ordering::Relaxed);
                }
                mailbox.pages.half_word(mailbox::IS_UNATTENDED).store(0, Ordering::Relaxed);
                slot.store(mailbox::REPORTED, Ordering::Release);
            }
        }
        std::thread::sleep(PAUSE);
    }
}

/// Kernels may be writing the next findings, so this reads a copy. Its size shows only as it is read.
fn copy_out(mailbox: &Mapped, offset: usize) -> Result<Finding, Error> {
    const USUAL_SIZE: usize = 4096;
    let offset = offset.min(mailbox::SIZE) & !3;
    let read =
        |size: usize| Finding::read(&mailbox.pages.copy(offset, size.min(mailbox::SIZE - offset)));
    read(USUAL_SIZE).or_else(|_| read(mailbox::SIZE))
}

pub fn report_backlog(backlog: &[u8]) {
    let number = |offset: usize, size: usize| little_endian(&backlog[offset..][..size]);
    let offsets =
        slots(number(mailbox::TAKEN, 8), backlog.len()).map(|slot| number(slot, 4) as usize);
    for offset in offsets.filter(|&offset| offset != 0) {
        hand_on(Finding::read(backlog.get(offset..).unwrap_or_default()));
    }
}

/// Returns whether its kernel must halt.
fn hand_on(finding: Result<Finding, Error>) -> bool {
    match finding {
        Ok(finding) if report::is_excused(&finding) => false,
        Ok(finding) => {
            report::finding(&finding);
            finding.site.halts
        }
        Err(error) => {
            warn(format_args!("a kernel has overwritten a report: {error}"));
            sighting::fail();
            false
        }
    }
}
