//! The libraries that a linker's `-l` flags name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Each flag's place among the words, with its files in the first `-L` folder that has any. Where
/// that is both a shared library and an archive, they come in this order.
pub fn libraries(words: &[OsString]) -> Vec<(usize, Vec<PathBuf>)> {
    let values = |flag: &'static [u8]| {
        (0..words.len()).filter_map(move |at| match words[at].as_bytes().strip_prefix(flag)? {
            b"" => Some((at, words.get(at + 1)?.as_bytes())),
            joined => Some((at, joined)),
        })
    };
    let folders = Vec::from_iter(values(b"-L").map(|(_, it)| Path::new(OsStr::from_bytes(it))));
    let find = |(at, name): (usize, &[u8])| {
        let names = match name {
            [b':', file @ ..] => vec![file.to_vec()],
            _ => [&b".so"[..], b".a"].map(|end| [b"lib", name, end].concat()).into(),
        };
        let in_folder = |folder: &&Path| {
            let places = names.iter().map(|name| folder.join(OsStr::from_bytes(name)));
            Vec::from_iter(places.filter(|it| it.is_file()))
        };
        Some((at, folders.iter().map(in_folder).find(|it| !it.is_empty())?))
    };
    values(b"-l").filter_map(find).collect()
}
