//! The lines of UBSan's suppression file that name a device function.
//!
//! The runtime matches a file's name itself. It finds a function by the caller's address, which
//! for a finding is in this library.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, fs};

use devshadow_formats::finding::Finding;

/// The file's text. The runtime has complained at the start if it is missing.
pub fn read(default_options: &[u8], starting_folder: &Path) -> String {
    let given = env::var_os("UBSAN_OPTIONS").unwrap_or_default();
    let Some(file) = option(given.as_bytes()).or(option(default_options)) else {
        return String::new();
    };
    let file = OsStr::from_bytes(file);
    let beside_program = || fs::read(env::current_exe()?.with_file_name("").join(file));
    let bytes = fs::read(starting_folder.join(file)).or_else(|_| beside_program());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into()
}

/// As for host code, nothing suppresses a fatal check.
pub fn name_function_of(suppressions: &str, finding: &Finding) -> bool {
    let (check, function) = (finding.check(), finding.site.function.readable());
    let mut lines = suppressions.lines().filter_map(|line| line.trim().split_once(':'));
    !finding.site.is_fatal
        && lines.any(|(kind, pattern)| kind == check && matches(pattern, &function))
}

/// The last value of `suppressions=`, which may be in quotes.
fn option(options: &[u8]) -> Option<&[u8]> {
    const KEY: &[u8] = b"suppressions=";
    let start = options.windows(KEY.len()).rposition(|it| it == KEY)? + KEY.len();
    match &options[start..] {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.split(|byte| byte == quote).next(),
        rest => rest.split(|byte| b" ,:\t\r\n".contains(byte)).next(),
    }
}

/// A pattern is found anywhere in the text, unless `^` or `$` ties it to an end. `*` is any text.
fn matches(pattern: &str, text: &str) -> bool {
    let text = format!("^{text}$");
    let find = |rest: &'_ str, part: &str| Some(rest.split_once(part)?.1.len());
    pattern
        .split('*')
        .try_fold(text.len(), |left, part| find(&text[text.len() - left..], part))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_and_options_are_read_as_the_runtime_reads_them() {
        let found = ["put", "^put(", "p*int)$", "^ut", "put$", "int*char"]
            .map(|it| matches(it, "put(char*, int)"));
        assert_eq!(found, [true, true, true, false, false, false]);
        assert_eq!(option(b"suppressions=a:x=1,suppressions='b c':y=2"), Some(&b"b c"[..]));
        assert_eq!(option(b"suppressions=a y=2"), Some(&b"a"[..]));
    }
}
