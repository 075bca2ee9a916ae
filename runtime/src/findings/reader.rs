//! The thread that hands each finding to UBSan's runtime.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use devshadow_formats::Name;
use devshadow_formats::finding::{Finding, Operand, Word, mailbox};

use super::suppressions;
use crate::gpu::Mapped;
use crate::state;
use crate::sys::error::{say, warn};
use crate::sys::process;
use crate::sys::thread::Helper;
use crate::sys::ubsan::Ubsan;

/// Also how long a kernel stands still at each new finding.
const PAUSE: Duration = Duration::from_millis(2);

/// Starts the reader, and finds the runtime, which a library may have brought since the last time.
pub fn refresh() {
    let has_runtime = state::with(|state| state.notes.findings.runtime.is_some());
    let found = (!has_runtime).then(Ubsan::find).flatten().map(|mut runtime| {
        // Now, since the program may yet change its folder or its environment.
        let folder = state::with(|state| state.notes.dump.clone()).map(|it| it.folder);
        runtime.suppressions =
            suppressions::read(&runtime.default_options, &folder.unwrap_or_default());
        Arc::new(runtime)
    });
    let is_first = state::with(|state| {
        let notes = &mut state.notes.findings;
        notes.runtime = notes.runtime.take().or(found);
        !std::mem::replace(&mut notes.is_reading, true)
    });
    if is_first {
        let reader = Helper::start(read);
        if reader.is_none() {
            warn("cannot start a thread, so no finding in device code is reported");
        }
        state::with(|state| state.notes.findings.reader = reader);
    }
}

/// For a copy of the library that is about to be unloaded. Its code must outlast the reader.
pub fn dismiss() {
    let reader = state::with(|state| {
        state.notes.findings.is_reading = false;
        state.notes.findings.reader.take()
    });
    reader.map(|reader| reader.join(None));
}

fn taken(mailbox: &Mapped) -> [usize; 2] {
    let taken = mailbox.pages.word(mailbox::TAKEN).load(Ordering::Acquire);
    [taken >> 32, taken & 0xffff_ffff].map(|half| half as usize)
}

/// The slots of the findings that are written and not yet reported.
fn waiting(mailbox: &Mapped) -> impl Iterator<Item = &AtomicU32> {
    let tickets = 0..taken(mailbox)[0].min(mailbox::TICKETS);
    let slots = tickets.map(|ticket| mailbox.pages.half_word(mailbox::SLOTS + 4 * ticket));
    slots.filter(|slot| slot.load(Ordering::Acquire) > mailbox::REPORTED)
}

pub fn is_empty(mailbox: &Mapped) -> bool {
    waiting(mailbox).next().is_none()
}

fn read() {
    // A site can arrive from each device, unit and reset, and is reported once.
    let (mut reported, mut has_overflowed) = (BTreeSet::new(), false);
    let current = |state: &mut state::State| {
        let notes = &state.notes.findings;
        notes
            .is_reading
            .then(|| (Vec::from_iter(notes.mailboxes.values().cloned()), notes.runtime.clone()))
    };
    while let Some((mailboxes, runtime)) = state::with(current) {
        for mailbox in mailboxes {
            for slot in waiting(&mailbox) {
                let offset = (slot.load(Ordering::Acquire) as usize).min(mailbox::SIZE);
                match Finding::read(mailbox.pages.bytes(offset, mailbox::SIZE - offset)) {
                    Ok(finding) if reported.insert(finding.site.clone()) => {
                        report(&finding, runtime.as_deref())
                    }
                    Ok(_) => {}
                    Err(error) => warn(format_args!("a kernel has overwritten a report: {error}")),
                }
                mailbox.pages.half_word(mailbox::IS_UNATTENDED).store(0, Ordering::Relaxed);
                slot.store(mailbox::REPORTED, Ordering::Release);
            }
            let [tickets, bytes] = taken(&mailbox);
            let is_full = tickets > mailbox::TICKETS || mailbox::FINDINGS + bytes > mailbox::SIZE;
            if is_full && !std::mem::replace(&mut has_overflowed, true) {
                warn(
                    "device code has too many findings, and further ones are not reported; fix some, or narrow `--sanitize`",
                );
            }
        }
        std::thread::sleep(PAUSE);
    }
}

fn report(finding: &Finding, runtime: Option<&Ubsan>) {
    let Finding { site, kernel, block: [x, y, z], thread: [i, j, k], .. } = finding;
    let kernel = match kernel.as_bytes() {
        b"" => "an unknown kernel".into(),
        _ => format!("kernel {}", kernel.readable()),
    };
    let remark = format!("  in {kernel}, block ({x},{y},{z}), thread ({i},{j},{k})");
    let is_done = runtime.is_some_and(|runtime| {
        suppressions::name_function_of(&runtime.suppressions, finding)
            || runtime.report(finding, &CString::new(remark.as_str()).unwrap_or_default())
    });
    if !is_done {
        say(&format!("{}: runtime error: {}\n{remark}\n", place(finding), finding.check()));
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if !HAS_WARNED.swap(true, Ordering::Relaxed) {
            warn(match runtime {
                None => {
                    "UBSan's runtime is not loaded, so there are no details and no UBSAN_OPTIONS; link the program with `--sanitize`"
                }
                Some(_) => {
                    "this UBSan runtime does not know that check, so there are no details; link with clang"
                }
            });
        }
        if site.is_fatal {
            process::exit_at_once(1);
        }
    }
}

fn place(Finding { site, operands, .. }: &Finding) -> String {
    let line_and_column = match site.record[1] {
        _ if site.operands == [Operand::Location] => Some(operands[0]),
        Word::Plain(both) => Some(both),
        Word::Pointer(_) => None,
    };
    match site.file().zip(line_and_column) {
        Some((file, both)) => format!("{}:{}:{}", Name::from(file), both as u32, both >> 32),
        None => "<unknown>".into(),
    }
}
