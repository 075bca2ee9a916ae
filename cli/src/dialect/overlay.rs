//! The corrected copies, and the file that tells clang to read them in place of the originals.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::errors::Place;
use super::tokens::Change;
use crate::report::Result;
use crate::{assets, files};

/// By real path.
#[derive(Default)]
pub struct Overlay(BTreeMap<PathBuf, Source>);

struct Source {
    text: Vec<u8>,
    is_changed: bool,
    /// Each path that clang has reached it by.
    names: Vec<PathBuf>,
}

pub struct Edit {
    file: PathBuf,
    change: Change,
}

impl Overlay {
    /// `find` gets the file's text as clang has last read it, and the offset of the place.
    pub fn edits(
        &mut self,
        place: &Place,
        find: &dyn Fn(&[u8], usize) -> Vec<Change>,
    ) -> Vec<Edit> {
        let Ok(file) = fs::canonicalize(&place.file) else { return Vec::new() };
        let read = || Source {
            text: fs::read(&file).unwrap_or_default(),
            is_changed: false,
            names: Vec::new(),
        };
        let source = self.0.entry(file.clone()).or_insert_with(read);
        let name = files::full_path(&place.file);
        source.names.extend((!source.names.contains(&name)).then_some(name));
        let lines =
            source.text.split_inclusive(|&byte| byte == b'\n').take(place.line.saturating_sub(1));
        let offset = lines.map(<[u8]>::len).sum::<usize>() + place.column.saturating_sub(1);
        let changes =
            if offset <= source.text.len() { find(&source.text, offset) } else { Vec::new() };
        changes.into_iter().map(|change| Edit { file: file.clone(), change }).collect()
    }

    /// Several errors may ask for the same edit.
    pub fn apply(&mut self, mut edits: Vec<Edit>) {
        let key =
            |it: &Edit| (it.file.clone(), it.change.0.start, it.change.0.end, it.change.1.clone());
        edits.sort_by_cached_key(key);
        edits.dedup_by_key(|it| key(it));
        for Edit { file, change: (range, text) } in edits.into_iter().rev() {
            let source = self.0.get_mut(&file).expect("an edit is of a file that was read");
            source.text.splice(range, text);
            source.is_changed = true;
        }
    }

    /// The files are named after what they hold, so that the same compile has the same command.
    pub fn flags(&self) -> Result<Vec<OsString>> {
        let keep = |bytes: &[u8]| {
            let (folder, name) = (assets::cache()?, format!("corrected/{:x}", md5::compute(bytes)));
            files::write_once(&folder, &name, bytes)
        };
        let mut roots = Vec::new();
        for source in self.0.values().filter(|it| it.is_changed) {
            let copy = keep(&source.text)?;
            let entry = |name: &PathBuf| json!({"type": "file", "name": name.to_string_lossy(), "external-contents": copy.to_string_lossy()});
            roots.extend(source.names.iter().map(entry));
        }
        if roots.is_empty() {
            return Ok(Vec::new());
        }
        let overlay = json!({"version": 0, "use-external-names": false, "roots": roots});
        Ok(vec!["-ivfsoverlay".into(), keep(overlay.to_string().as_bytes())?.into()])
    }
}
