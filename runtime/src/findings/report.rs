//! Handing a kernel's finding to UBSan's runtime, which writes it as it does for host code.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};

use devshadow_formats::environment::Sighting;
use devshadow_formats::finding::Finding;

use super::{options, sighting, suppressions};
use crate::state;
use crate::sys::error::{say, warn};
use crate::sys::process;

/// Does nothing for a site that was reported before.
pub fn finding(finding: &Finding) {
    let Finding { site, kernel, block: [x, y, z], thread: [i, j, k], operands } = finding;
    let (is_new, binaries) = state::with(|state| {
        let notes = &mut state.notes.findings;
        (notes.reported.insert(site.clone()), Vec::from_iter(notes.binaries.values().cloned()))
    });
    let paths = binaries.iter().map(|it| it.path.clone()).collect::<Option<Vec<_>>>();
    let options = options::get();
    if !is_new || suppressions::cover(&options.suppressions, finding, &paths.unwrap_or_default()) {
        return;
    }
    let kernel = match kernel.as_bytes() {
        b"" => "an unknown kernel".into(),
        _ => format!("kernel {}", kernel.readable()),
    };
    let on_device = format!("in {kernel}, block ({x},{y},{z}), thread ({i},{j},{k})");
    let (remark, (line, column)) = (format!("  {on_device}"), site.line_and_column(operands[0]));
    let sighting = Sighting {
        file: site.file().unwrap_or(b"<unknown>").into(),
        folders: Vec::from_iter(Some(site.folder.clone()).filter(|it| !it.as_bytes().is_empty())),
        line,
        column,
        check: finding.check().into(),
        message: finding.check().into(),
        on_device,
        ..Sighting::default()
    };
    let runtime = binaries.iter().find_map(|it| it.runtime.as_ref());
    let is_done = sighting::around_report(sighting, || {
        runtime.is_some_and(|it| it.report(finding, &CString::new(&*remark).unwrap_or_default()))
    });
    if !is_done {
        say(&format!(
            "{}: runtime error: {}\n{remark}\n",
            site.place(operands[0]),
            finding.check()
        ));
        warn_of_no_details(runtime.is_some());
        if site.is_fatal {
            process::exit_at_once(options.exit_status.into());
        }
    }
}

fn warn_of_no_details(has_runtime: bool) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Ordering::Relaxed) {
        warn(match has_runtime {
            false => {
                "UBSan's runtime is not loaded, so there are no details; link with `--sanitize`"
            }
            true => {
                "this UBSan runtime does not know that check, so there are no details; link with clang"
            }
        });
    }
}
