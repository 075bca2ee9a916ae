//! `--sanitize`: which of UBSan's checks device code can have, and the flags that give it them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use devshadow_common::command_line::CommandLine;
use devshadow_formats::abi;
use devshadow_formats::ubsan::Check;

use crate::report::{Failure, Result};

/// The host job's flags that apply to device code as they are.
const SHARED_FLAGS: [&str; 3] =
    ["-fsanitize-ignorelist=", "-fsanitize-system-ignorelist=", "-fsanitize-undefined-"];

/// It comes before the user's own flags, which can then take checks away.
pub fn for_driver(names: &[String]) -> Option<OsString> {
    (!names.is_empty()).then(|| format!("-fsanitize={}", names.join(",")).into())
}

/// GCC rejects the names of checks that it does not have, and makes the rest.
pub fn for_gcc(names: &[String]) -> Option<OsString> {
    let checks = names.iter().flat_map(|name| Check::named(name));
    for_driver(&Vec::from_iter(checks.filter_map(|it| it.properties().in_gcc).map(String::from)))
}

/// For the device job, where the rest of the command is not known.
pub fn as_given(names: &[String]) -> Vec<OsString> {
    let checks = Vec::from_iter(names.iter().flat_map(|name| Check::named(name)));
    let recoverable = Vec::from_iter(checks.iter().copied().filter(|it| !it.is_always_fatal()));
    lists(&checks, &recoverable)
}

/// The same from what the driver has made of the whole command. A check that is to trap is fatal.
pub fn as_on_host(host: &CommandLine) -> Result<Vec<OsString>> {
    if host.has(&["-fsanitize-minimal-runtime"]) {
        return Err(Failure::Usage(
            "`--sanitize` needs UBSan's full runtime; remove `-fsanitize-minimal-runtime`".into(),
        ));
    }
    let listed = |flag| Vec::from_iter(host.listed(flag).flat_map(Check::named));
    let mut flags = lists(&listed("-fsanitize="), &listed("-fsanitize-recover="));
    for start in SHARED_FLAGS {
        let whole = |rest| OsString::from_iter([start.as_ref(), OsStr::from_bytes(rest)]);
        flags.extend(host.values_joined(start).map(whole));
    }
    Ok(flags)
}

fn lists(checks: &[Check], recoverable: &[Check]) -> Vec<OsString> {
    let lists = [("-fsanitize=", checks), ("-fsanitize-recover=", recoverable)];
    let flag = |(flag, checks): (&str, &[Check])| {
        format!("{flag}{}", Vec::from_iter(checks.iter().map(|it| it.properties().name)).join(","))
            .into()
    };
    lists.into_iter().filter(|(_, checks)| !checks.is_empty()).map(flag).collect()
}

/// Brings the runtime into a link that compiles nothing. GCC knows this name too.
pub fn for_link(names: &[String]) -> Option<OsString> {
    (!names.is_empty()).then(|| "-fsanitize=undefined".into())
}

/// Lets a report name its kernel, and fail the run.
pub fn print_hook() -> OsString {
    format!("-Wl,--defsym=__sanitizer_on_print={}", abi::ON_PRINT).into()
}
