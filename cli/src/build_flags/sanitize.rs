//! `--sanitize`: which of UBSan's checks device code can have, and the flags that give it them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use devshadow_common::command_line::CommandLine;
use devshadow_formats::abi;

use crate::report::{Failure, Result};
use crate::sys::LLVM_MAJOR;

/// Each check that means something on a GPU, and clang's groups that hold it.
const CHECKS: [(&str, &[&str]); 28] = [
    ("alignment", &["undefined"]),
    ("array-bounds", &["undefined", "bounds"]),
    ("bool", &["undefined"]),
    ("builtin", &["undefined"]),
    ("enum", &["undefined"]),
    ("float-cast-overflow", &["undefined"]),
    ("float-divide-by-zero", &[]),
    ("implicit-bitfield-conversion", &["implicit-conversion"]),
    (
        "implicit-integer-sign-change",
        &[
            "integer",
            "implicit-conversion",
            "implicit-integer-conversion",
            "implicit-integer-arithmetic-value-change",
        ],
    ),
    (
        "implicit-signed-integer-truncation",
        &[
            "integer",
            "implicit-conversion",
            "implicit-integer-conversion",
            "implicit-integer-truncation",
            "implicit-integer-arithmetic-value-change",
        ],
    ),
    (
        "implicit-unsigned-integer-truncation",
        &[
            "integer",
            "implicit-conversion",
            "implicit-integer-conversion",
            "implicit-integer-truncation",
        ],
    ),
    ("integer-divide-by-zero", &["undefined", "integer"]),
    ("nonnull-attribute", &["undefined"]),
    ("null", &["undefined"]),
    ("nullability-arg", &["nullability"]),
    ("nullability-assign", &["nullability"]),
    ("nullability-return", &["nullability"]),
    ("object-size", &["undefined"]),
    ("pointer-overflow", &["undefined"]),
    ("return", &["undefined"]),
    ("returns-nonnull-attribute", &["undefined"]),
    ("shift-base", &["undefined", "integer", "shift"]),
    ("shift-exponent", &["undefined", "integer", "shift"]),
    ("signed-integer-overflow", &["undefined", "integer"]),
    ("unreachable", &["undefined"]),
    ("unsigned-integer-overflow", &["integer"]),
    ("unsigned-shift-base", &["integer"]),
    ("vla-bound", &["undefined"]),
];

const ALWAYS_FATAL: [&str; 2] = ["return", "unreachable"];

/// The host job's flags that apply to device code as they are.
const SHARED_FLAGS: [&str; 3] =
    ["-fsanitize-ignorelist=", "-fsanitize-system-ignorelist=", "-fsanitize-undefined-"];

/// The checks that a name of clang's stands for.
fn named(name: &str) -> impl Iterator<Item = &'static str> {
    let is_meant =
        move |(check, groups): &&(&str, &[&str])| *check == name || groups.contains(&name);
    CHECKS.iter().filter(is_meant).map(|(check, _)| *check)
}

/// For the command's parser.
pub fn checked_name(name: &str) -> std::result::Result<String, String> {
    let why = match name {
        _ if LLVM_MAJOR < 19 => {
            return Err(format!(
                "checks in device code need clang 19 or later, and devshadow was built for LLVM {LLVM_MAJOR}"
            ));
        }
        _ if named(name).next().is_some() => return Ok(name.into()),
        "function" | "vptr" => "it needs type information that device code does not have",
        "local-bounds" => "in device code, `array-bounds` and `object-size` take its place",
        "address" | "hwaddress" | "memory" | "thread" | "leak" => {
            "it needs a runtime that a GPU does not have; `compute-sanitizer` looks for such faults"
        }
        _ => {
            "it is none of UBSan's checks for device code, such as `undefined`, `integer` or `shift`"
        }
    };
    Err(format!("{why}. For host code alone, give the compiler `-fsanitize={name}`"))
}

/// It comes before the user's own flags, which can then take checks away.
pub fn for_driver(names: &[String]) -> Option<OsString> {
    (!names.is_empty()).then(|| format!("-fsanitize={}", names.join(",")).into())
}

/// GCC rejects the names of checks that it does not have, and makes the rest.
pub fn for_gcc(names: &[String]) -> Option<OsString> {
    const LACKS: [&str; 3] = ["implicit-", "nullability-", "unsigned-"];
    let checks = names.iter().flat_map(|name| named(name));
    let known = checks.filter(|check| !LACKS.iter().any(|it| check.starts_with(it)));
    for_driver(&Vec::from_iter(known.map(|it| it.replace("array-bounds", "bounds"))))
}

/// For the device job, where the rest of the command is not known.
pub fn as_given(names: &[String]) -> Vec<OsString> {
    let checks = Vec::from_iter(names.iter().flat_map(|name| named(name)));
    let recoverable =
        Vec::from_iter(checks.iter().copied().filter(|it| !ALWAYS_FATAL.contains(it)));
    lists(&checks, &recoverable)
}

/// The same from what the driver has made of the whole command. A check that is to trap is fatal.
pub fn as_on_host(host: &CommandLine) -> Result<Vec<OsString>> {
    if host.has(&["-fsanitize-minimal-runtime"]) {
        return Err(Failure::Usage(
            "`--sanitize` needs UBSan's full runtime; remove `-fsanitize-minimal-runtime`".into(),
        ));
    }
    let listed = |flag| {
        let names = host.values_joined(flag).flat_map(|list| list.split(|&byte| byte == b','));
        Vec::from_iter(names.filter_map(|name| str::from_utf8(name).ok()).flat_map(named))
    };
    let mut flags = lists(&listed("-fsanitize="), &listed("-fsanitize-recover="));
    for start in SHARED_FLAGS {
        let whole = |rest| OsString::from_iter([start.as_ref(), OsStr::from_bytes(rest)]);
        flags.extend(host.values_joined(start).map(whole));
    }
    Ok(flags)
}

fn lists(checks: &[&str], recoverable: &[&str]) -> Vec<OsString> {
    let lists = [("-fsanitize=", checks), ("-fsanitize-recover=", recoverable)];
    let flags = lists.into_iter().filter(|(_, names)| !names.is_empty());
    flags.map(|(flag, names)| format!("{flag}{}", names.join(",")).into()).collect()
}

/// Brings the runtime into a link that compiles nothing. GCC knows this name too.
pub fn for_link(names: &[String]) -> Option<OsString> {
    (!names.is_empty()).then(|| "-fsanitize=undefined".into())
}

/// Lets a report name its kernel, and fail the run.
pub fn print_hook() -> OsString {
    format!("-Wl,--defsym=__sanitizer_on_print={}", abi::ON_PRINT).into()
}
