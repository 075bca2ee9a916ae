//! What the environment asks for.

use std::env;
use std::ffi::OsString;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use devshadow_formats::environment;

use crate::channel::{MOST_READERS, Shape};
use crate::sys::error::warn;
use crate::sys::process;

fn text(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|text| !text.is_empty())
}

/// A variable's value. One that is not what it must be gets a warning, once.
macro_rules! setting {
    ($name:expr, $expected:expr, $usual:expr, $parse:expr) => {{
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        setting($name, $expected, $usual, $parse, &HAS_WARNED)
    }};
}

fn setting<T: Debug>(
    name: &str,
    expected: &str,
    usual: T,
    parse: fn(&str) -> Option<T>,
    has_warned: &AtomicBool,
) -> T {
    let Some(text) = text(name) else { return usual };
    parse(text.to_string_lossy().trim()).unwrap_or_else(|| {
        if !has_warned.swap(true, Ordering::Relaxed) {
            warn(format_args!("{name} is `{}`, not {expected}; using {usual:?}", text.display()));
        }
        usual
    })
}

pub fn dump_pattern() -> Option<OsString> {
    text(environment::DUMP_VARIABLE)
}

pub fn trace_pattern() -> Option<OsString> {
    text(environment::TRACE_VARIABLE)
}

/// Allocates nothing.
pub fn wants_dump() -> bool {
    process::has_variable(c"DEVSHADOW_DUMP")
}

pub fn wants_each_launch() -> bool {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let name = environment::EACH_LAUNCH_VARIABLE;
    let is_asked =
        setting!(name, "0 or 1", 0_u8, |text| text.parse().ok().filter(|&it| it <= 1)) == 1;
    if is_asked && !wants_dump() && !HAS_WARNED.swap(true, Ordering::Relaxed) {
        warn(format_args!("{name} does nothing without {}", environment::DUMP_VARIABLE));
    }
    is_asked && wants_dump()
}

/// How long a last read waits for kernels and captures.
pub fn timeout() -> Duration {
    setting!(
        environment::TIMEOUT_VARIABLE,
        "a number of seconds",
        Duration::from_secs(10),
        environment::timeout
    )
}

/// How long one of our threads waits for another, whose own waits end at the timeout.
pub fn patience() -> Duration {
    timeout() + Duration::from_secs(10)
}

/// Whether the user has limited how long anything waits for a stream's reader.
pub fn has_timeout() -> bool {
    text(environment::TIMEOUT_VARIABLE).is_some()
}

/// How long anything waits for a reader that gets nothing done. As with a pipe, that is for ever.
pub fn patience_with_readers() -> Duration {
    if has_timeout() { timeout().max(Duration::from_secs(1)) } else { environment::FOR_EVER }
}

/// The part of the run that checkpoints may take.
pub fn checkpoint_share() -> f64 {
    let percent = setting!(environment::CHECKPOINTS_VARIABLE, "a percentage", 5.0, |text| {
        text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent))
    });
    percent / 100.0
}

pub fn readers() -> usize {
    let usual = std::thread::available_parallelism().map_or(1, |it| it.get().min(MOST_READERS));
    setting!(environment::READERS_VARIABLE, "a number from 1 to 8", usual, |text| {
        text.parse().ok().filter(|count| (1..=MOST_READERS).contains(count))
    })
}

pub fn channel_shape(readers: usize) -> Shape {
    let when_full = setting!(environment::WHEN_FULL_VARIABLE, "`wait` or `drop`", "wait", |text| {
        ["wait", "drop"].into_iter().find(|&known| known == text)
    });
    Shape {
        buffer: setting!(
            environment::BUFFER_VARIABLE,
            environment::BUFFER_SIZES,
            64 << 20,
            environment::buffer_size
        ),
        patience: if when_full == "drop" { Duration::ZERO } else { patience_with_readers() },
        readers,
    }
}
