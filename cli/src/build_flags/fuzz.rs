//! `-fsanitize=fuzzer` and `-fsanitize-coverage=`, which clang's driver gives to the host job only.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use devshadow_common::command_line::CommandLine;
use devshadow_formats::feedback::HARNESS;

const TYPE: &str = "-fsanitize-coverage-type=";
const COMPARISONS: &str = "-fsanitize-coverage-trace-cmp";

/// The ways to mark an edge. The device needs just one, and a user's own hook wants the calls.
const FORMS: [&str; 4] = [
    "-fsanitize-coverage-trace-pc-guard",
    "-fsanitize-coverage-trace-pc",
    "-fsanitize-coverage-inline-8bit-counters",
    "-fsanitize-coverage-inline-bool-flag",
];

/// The host job's other flags that apply to device code as they are.
const SHARED_FLAGS: [&str; 8] = [
    COMPARISONS,
    "-fsanitize-coverage-no-prune",
    "-fsanitize-coverage-allowlist=",
    "-fsanitize-coverage-ignorelist=",
    "-fsanitize-coverage-trace-div",
    "-fsanitize-coverage-trace-gep",
    "-fsanitize-coverage-trace-loads",
    "-fsanitize-coverage-trace-stores",
];

pub fn is_sanitizer(name: &str) -> bool {
    matches!(name, "fuzzer" | "fuzzer-no-link")
}

/// Whether the driver's command line asks for it on both sides. One that gives the jobs their flags
/// itself, with `-Xclang`, is left as it is.
pub fn is_asked_for(line: &CommandLine) -> bool {
    line.values_joined(TYPE).next().is_none()
        && (line.listed("-fsanitize=").any(is_sanitizer)
            || line.listed("-fsanitize-coverage=").next().is_some())
}

/// The device job's flags for `-fsanitize=fuzzer`, where the rest of the command is not known.
pub fn for_libfuzzer() -> Vec<OsString> {
    ["-fsanitize=fuzzer-no-link", "-fsanitize-coverage-type=3", FORMS[2], COMPARISONS]
        .map(Into::into)
        .into()
}

/// The same from what the driver has made of the whole command. There are none if the host marks
/// only functions, since host code stands for each of the device's edges with a block.
pub fn as_on_host(host: &CommandLine) -> Vec<OsString> {
    let Some(kind) = host.listed(TYPE).last().filter(|&kind| kind != "1") else {
        return Vec::new();
    };
    let mut flags = vec![format!("{TYPE}{kind}").into()];
    flags.extend(FORMS.into_iter().find(|form| host.has(&[form])).map(OsString::from));
    // This keeps the optimiser from turning branches into selects.
    flags.extend(
        host.listed("-fsanitize=").any(is_sanitizer).then(|| "-fsanitize=fuzzer-no-link".into()),
    );
    for start in SHARED_FLAGS {
        let whole = |rest| OsString::from_iter([start.as_ref(), OsStr::from_bytes(rest)]);
        flags.extend(host.values_joined(start).map(whole));
    }
    flags
}

/// Whether the driver links libFuzzer.
pub fn is_linked(line: &CommandLine) -> bool {
    line.listed("-fsanitize=").any(|name| name == "fuzzer")
}

/// The library's reference to the harness is weak, and would not take it out of an archive.
pub fn for_link() -> OsString {
    format!("-Wl,--wrap={HARNESS},--undefined={HARNESS}").into()
}
