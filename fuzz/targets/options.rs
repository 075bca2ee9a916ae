//! What people type: the pass's options, and the pattern in `DEVSHADOW_DUMP`.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::process::Process;

// The run-time library is a static library, which Rust code cannot depend on.
#[path = "../../runtime/src/sinks/path.rs"]
mod dump_path;

mod sys {
    pub mod error {
        pub fn warn(_: impl std::fmt::Display) {}
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(error) = devshadow_common::options::Options::parse(bytes) {
        assert!(!error.help.is_empty());
    }
    let process = Process { host: "a/b".into(), pid: 1, started: 0 };
    let path = dump_path::expand(OsStr::from_bytes(bytes), &process, |_| Some("/".into()));
    let slashes = |text: &[u8]| text.iter().filter(|&&byte| byte == b'/').count();
    assert!(slashes(path.as_os_str().as_bytes()) <= slashes(bytes));
});
