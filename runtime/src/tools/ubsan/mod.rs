//! The host side of `--sanitize`: UBSan's own runtime words each finding, as it does for host code.
//!
//! | Module         | Job                                                 |
//! |----------------|-----------------------------------------------------|
//! | `printed`      | Reading the reports that the runtime prints         |
//! | `runtime`      | Finding the runtime, and calling its handlers       |
//! | `options`      | What `UBSAN_OPTIONS` says                           |
//! | `suppressions` | Matching a finding against the suppression file     |

mod options;
mod printed;
#[allow(unsafe_code)]
mod runtime;
mod suppressions;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use devshadow_formats::environment::Sighting;
use devshadow_formats::finding::{Finding, MAILBOX_ROLE};
use devshadow_formats::ubsan::{self, Call};

use self::runtime::Runtime;
use crate::findings;
use crate::gpu::{self, Context};
use crate::reach::route::Route;
use crate::state::{self, Unit, settings};
use crate::sys::error::{Result, warn};
use crate::sys::loader::{self, File};
use crate::tool::Tool;

pub struct Ubsan;

/// The programs and libraries whose kernels can report.
#[derive(Default)]
struct Binaries(BTreeMap<Option<File>, Binary>);

#[derive(Clone)]
struct Binary {
    path: Option<PathBuf>,
    runtime: Option<Arc<Runtime>>,
}

impl Tool for Ubsan {
    fn name(&self) -> &'static str {
        ubsan::TOOL
    }

    fn roles(&self) -> &'static [&'static str] {
        &[MAILBOX_ROLE]
    }

    /// The thread that reports cannot look the runtime up: this one may hold the dynamic loader's lock.
    fn connect(&self, unit: &Unit, _: &Route, _: Context) -> Result {
        options::get();
        if state::with_own(|Binaries(all)| {
            all.get(&unit.file).is_none_or(|it| it.runtime.is_none())
        }) {
            let path = loader::paths(|file| Some(file) == unit.file).pop();
            let found = Binary { path, runtime: Runtime::find(unit.file).map(Arc::new) };
            log::debug!(
                "UBSan's runtime is {} for {}",
                if found.runtime.is_some() { "found" } else { "not loaded" },
                unit.manifest.source
            );
            state::with_own(|Binaries(all)| all.insert(unit.file, found));
        }
        Ok(())
    }

    fn report(&self, finding: &Finding, sighting: Sighting) {
        let Some(call) = Call::of(&finding.site) else {
            let message = "a check has failed, and a kernel has overwritten the details".into();
            return findings::print(Sighting { message, ..sighting }, finding.site.is_fatal);
        };
        let failed = call.failed(&finding.operands).into_iter();
        let check = Vec::from_iter(failed.map(|it| it.properties().suppression)).join(",");
        let binaries = state::with_own(|Binaries(all)| Vec::from_iter(all.values().cloned()));
        let paths: Option<Vec<_>> = binaries.iter().map(|it| it.path.clone()).collect();
        if suppressions::cover(
            &options::get().suppressions,
            &check,
            &finding.site,
            &paths.unwrap_or_default(),
        ) {
            return log::debug!("the `{check}` at {} is suppressed", finding.site.place());
        }
        let (line, column) = call.line_and_column(finding.operands[0]);
        let remark = CString::new(format!("  {}", sighting.on_device)).unwrap_or_default();
        let sighting = Sighting { line, column, message: check.clone(), check, ..sighting };
        let runtime = binaries.iter().find_map(|it| it.runtime.as_ref());
        match runtime.filter(|runtime| runtime.knows(&call)) {
            Some(runtime) => printed::around_report(sighting, || {
                runtime.report(&call, &finding.operands, &remark)
            }),
            None => {
                warn_of_no_details(runtime.is_some());
                findings::print(sighting, call.is_fatal);
            }
        }
    }

    fn exit_status(&self) -> Option<u8> {
        options::get().exit_status
    }

    /// The runtime may be in the library that is being unloaded.
    fn release(&self, unit: &Unit) {
        let known =
            unit.table().and_then(|_| state::with_own(|Binaries(all)| all.remove(&unit.file)));
        if let Some(runtime) = known.and_then(|it| it.runtime) {
            gpu::poll(settings::patience(), || Arc::strong_count(&runtime) == 1);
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
