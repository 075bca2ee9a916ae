//! Taking a finding's words from what UBSan's runtime prints, for kernels and for host code.

use std::cell::Cell;
use std::ffi::CStr;

use devshadow_formats::environment::Sighting;

use crate::findings::{MARK, record};
use crate::sys::lock::Lock;
use crate::sys::thread;

/// The kernels' findings that threads are handing to UBSan's runtime, which has the words for them.
static PENDING: Lock<Vec<(usize, Sighting)>> = Lock::new(Vec::new());

thread_local!(static IS_REPORTING: Cell<bool> = const { Cell::new(false) });

/// Runs `report`, which may print `sighting` through the runtime, and may end the process.
pub fn around_report(sighting: Sighting, report: impl FnOnce()) {
    PENDING.with(|pending| pending.push((thread::id(), sighting)));
    IS_REPORTING.set(true);
    report();
    // The program's runtime may not have been linked to tell us what it prints.
    take_pending().into_iter().for_each(record);
}

fn take_pending() -> Option<Sighting> {
    let is_own = |it: &mut (usize, Sighting)| it.0 == thread::id();
    let take = || PENDING.with(|pending| pending.extract_if(.., is_own).next());
    IS_REPORTING.replace(false).then(take)?.map(|(_, sighting)| sighting)
}

/// A sanitizer's runtime has just printed `text`. If that starts a report, `add_remark` follows it.
pub fn after_printing(text: &CStr, add_remark: fn()) {
    // This may be another sanitizer's report of a broken heap, so nothing is allocated until it is not.
    if !text.to_bytes().windows(MARK.len()).any(|part| part == MARK.as_bytes()) {
        return;
    }
    let on_host = of_first_line(text.to_bytes());
    let in_kernel = take_pending().map(|it| Sighting { message: on_host.message.clone(), ..it });
    add_remark();
    record(in_kernel.unwrap_or(on_host));
}

/// Reads `FILE:LINE:COLUMN: runtime error: MESSAGE`, which may be in colour.
fn of_first_line(line: &[u8]) -> Sighting {
    let mut parts = line.split(|&byte| byte == 0x1b);
    let mut plain = parts.next().unwrap_or_default().to_vec();
    plain.extend(
        parts.flat_map(|part| part.splitn(2, |&byte| byte == b'm').nth(1).unwrap_or_default()),
    );
    let at = plain.windows(MARK.len()).position(|part| part == MARK.as_bytes()).unwrap_or(0);
    let (mut file, mut numbers) =
        (plain[..at].strip_suffix(b":").unwrap_or(&plain[..at]), Vec::new());
    while let Some(colon) =
        file.iter().rposition(|&byte| byte == b':').filter(|_| numbers.len() < 2)
        && let Ok(number) = String::from_utf8_lossy(&file[colon + 1..]).parse::<u32>()
    {
        numbers.insert(0, number);
        file = &file[..colon];
    }
    let [line, column] = [0, 1].map(|index| numbers.get(index).copied().unwrap_or(0));
    let message =
        String::from_utf8_lossy(plain.get(at + MARK.len()..).unwrap_or_default()).trim().into();
    Sighting { file: file.into(), line, column, message, ..Sighting::default() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_report_in_colour_gives_its_place_and_its_message() {
        let line =
            b"\x1b[1ma:1.cu:3:14:\x1b[1m\x1b[31m runtime error: \x1b[1m\x1b[0mshift: 3\x1b[0m\n";
        let it = super::of_first_line(line);
        assert_eq!(
            (&*it.file.to_string(), it.line, it.column, &*it.message),
            ("a:1.cu", 3, 14, "shift: 3")
        );
    }
}
