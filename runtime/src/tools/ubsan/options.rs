//! The options of UBSan's that concern us too, read as its runtime reads them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use super::runtime;
use crate::state;

const SEPARATORS: &[u8] = b" ,:\t\r\n";
/// An `include=` that names its own file must end somewhere.
const DEEPEST: u32 = 16;

pub struct Options {
    pub exit_status: Option<u8>,
    /// The text of the suppression file.
    pub suppressions: String,
}

/// They are read once, since the program may yet change its folder or its environment.
pub fn get() -> Arc<Options> {
    state::with_own(|known: &mut Option<Arc<Options>>| known.clone()).unwrap_or_else(|| {
        let read = Arc::new(read(&state::starting_folder()));
        state::with_own(|known: &mut Option<Arc<Options>>| known.get_or_insert(read).clone())
    })
}

/// The runtime has complained at the start of whatever is wrong with them.
fn read(starting_folder: &Path) -> Options {
    let mut all = Vec::new();
    for text in [
        runtime::default_options(),
        env::var_os("UBSAN_OPTIONS").unwrap_or_default().into_encoded_bytes(),
    ] {
        parse(&text, starting_folder, 0, &mut all);
    }
    let last = |wanted: &str| {
        all.iter().rev().find(|(name, _)| name == wanted.as_bytes()).map(|it| &it.1[..])
    };
    let status = last("exitcode").and_then(|text| str::from_utf8(text).ok()?.parse::<i32>().ok());
    let suppressions = last("suppressions").map(OsStr::from_bytes).and_then(|file| {
        let beside_program = || fs::read(env::current_exe()?.with_file_name("").join(file));
        fs::read(starting_folder.join(file)).or_else(|_| beside_program()).ok()
    });
    Options {
        exit_status: status.map(|status| status as u8),
        suppressions: String::from_utf8_lossy(&suppressions.unwrap_or_default()).into(),
    }
}

/// Adds each `name=value` to `all`. A value may be in quotes.
fn parse(mut text: &[u8], folder: &Path, depth: u32, all: &mut Vec<(Vec<u8>, Vec<u8>)>) {
    let split = |text: &'_ [u8], ends: &[u8]| {
        text.iter().position(|it| ends.contains(it)).unwrap_or(text.len())
    };
    while let Some(start) = text.iter().position(|it| !SEPARATORS.contains(it)) {
        let (name, rest) = text[start..].split_at(split(&text[start..], b"="));
        let (ends, rest) = match rest {
            [b'=', quote @ (b'"' | b'\''), rest @ ..] => (std::slice::from_ref(quote), rest),
            [b'=', rest @ ..] => (SEPARATORS, rest),
            _ => return,
        };
        let (value, rest) = rest.split_at(split(rest, ends));
        text = rest.get(1..).unwrap_or_default();
        match name {
            b"include" | b"include_if_exists" if depth < DEEPEST => {
                let included = fs::read(folder.join(included_path(value))).unwrap_or_default();
                parse(&included, folder, depth + 1, all);
            }
            _ => all.push((name.into(), value.into())),
        }
    }
}

/// `%b` is the program's name, `%d` its folder and `%p` the process id.
fn included_path(pattern: &[u8]) -> PathBuf {
    let (program, pid) = (env::current_exe().unwrap_or_default(), std::process::id().to_string());
    let (mut path, mut rest) = (Vec::new(), pattern);
    while !rest.is_empty() {
        let (part, used) = match rest {
            [b'%', b'b', ..] => (program.file_name().unwrap_or_default().as_bytes(), 2),
            [b'%', b'd', ..] => (program.parent().unwrap_or(&program).as_os_str().as_bytes(), 2),
            [b'%', b'p', ..] => (pid.as_bytes(), 2),
            _ => (&rest[..1], 1),
        };
        path.extend(part);
        rest = &rest[used..];
    }
    OsStr::from_bytes(&path).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_whole_and_a_value_may_be_in_quotes() {
        let mut all = Vec::new();
        super::parse(b" a=1:print_a='b c:a=2',\r\na=\"\" last=", "".as_ref(), 0, &mut all);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let all = Vec::from_iter(all.iter().map(|(name, value)| text(name) + "|" + &text(value)));
        assert_eq!(all, ["a|1", "print_a|b c:a=2", "a|", "last|"]);
    }
}
