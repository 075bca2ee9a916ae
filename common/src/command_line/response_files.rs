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
    let text = path.is_file().then(|| fs::read(path).ok())??;
    Some(split_words(devshadow_formats::without_bom(&text)))
}

/// Splits as clang does. Unlike a shell, it has no comments, a backslash works inside any
/// quotes, and a quote that is left open runs to the end.
pub fn split_words(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.extend(word.take()),
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote == Some(byte) => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_are_split_as_clang_splits_them() {
        let words = super::split_words(b"#1 -c\r\n'a\\'b' \"c d\"e f\\ g \"it's");
        assert_eq!(words, ["#1", "-c", "a'b", "c de", "f g", "it's"].map(str::as_bytes));
    }
}
