//! `@FILE` on a command line, which stands for the words in that file.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// A file that names itself must come to an end.
const MOST_FILES: u32 = 1000;

/// As with clang, an `@FILE` that cannot be read stays.
pub fn expand_response_files(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let (mut files_left, mut expanded) = (MOST_FILES, Vec::new());
    words.into_iter().for_each(|word| expand(word, &mut files_left, &mut expanded));
    expanded
}

fn expand(word: OsString, files_left: &mut u32, expanded: &mut Vec<OsString>) {
    let path = word.as_bytes().strip_prefix(b"@").filter(|_| *files_left > 0);
    let Some(words) = path.and_then(|path| words_in(OsStr::from_bytes(path).as_ref())) else {
        return expanded.push(word);
    };
    *files_left -= 1;
    words.into_iter().for_each(|word| expand(OsString::from_vec(word), files_left, expanded));
}

fn words_in(path: &Path) -> Option<Vec<Vec<u8>>> {
    // Reading a pipe would take its words from the compiler.
    let mut text = path.is_file().then(|| fs::read(path).ok())??;
    text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b' ');
    shlex::bytes::split(devshadow_formats::without_bom(&text))
}
