//! What the environment asks for.

use std::env;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use devshadow_formats::abi;

use crate::sys::error::warn;
use crate::sys::process;

pub fn dump_pattern() -> Option<OsString> {
    env::var_os(abi::DUMP_VARIABLE).filter(|pattern| !pattern.is_empty())
}

/// Allocates nothing.
pub fn wants_dump() -> bool {
    process::has_variable(c"DEVSHADOW_DUMP")
}

/// How long a last read waits for kernels and captures.
pub fn timeout() -> Duration {
    const USUAL: Duration = Duration::from_secs(10);
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let Some(text) = env::var_os(abi::TIMEOUT_VARIABLE).filter(|text| !text.is_empty()) else {
        return USUAL;
    };
    abi::timeout(&text.to_string_lossy()).unwrap_or_else(|| {
        if !HAS_WARNED.swap(true, Ordering::Relaxed) {
            let (name, text) = (abi::TIMEOUT_VARIABLE, text.display());
            warn(format_args!("{name} is `{text}`, not a number of seconds; using {USUAL:?}"));
        }
        USUAL
    })
}

/// How long one of our threads waits for another, whose own waits end at the timeout.
pub fn patience() -> Duration {
    timeout() + Duration::from_secs(10)
}

/// The part of the run that checkpoints may take.
pub fn checkpoint_share() -> f64 {
    const USUAL: f64 = 5.0;
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let name = abi::CHECKPOINTS_VARIABLE;
    let percent = env::var_os(name).filter(|text| !text.is_empty()).map_or(USUAL, |text| {
        let percent = text.to_string_lossy().trim().trim_end_matches('%').parse().ok();
        percent.filter(|percent| (0.0..=100.0).contains(percent)).unwrap_or_else(|| {
            if !HAS_WARNED.swap(true, Ordering::Relaxed) {
                warn(format_args!(
                    "{name} is `{}`, not a percentage; using {USUAL}",
                    text.display()
                ));
            }
            USUAL
        })
    });
    percent / 100.0
}
