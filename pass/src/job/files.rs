//! Which source files a tool instruments: those that its globs name, or all but the toolchain's headers.

use std::collections::HashMap;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_common::headers::Folders;
use devshadow_common::options::Globs;
use devshadow_formats::Name;

use super::Context;

pub struct Files {
    globs: Globs,
    folders: Folders,
    source: Name,
    known: HashMap<Vec<u8>, bool>,
}

impl Files {
    pub fn new(cx: &Context, globs: &Globs) -> Self {
        let (folders, source) = (cx.job.header_folders(), cx.module.source_name());
        Self { globs: globs.clone(), folders, source, known: HashMap::new() }
    }

    /// `file` is as clang has named it.
    pub fn is_wanted(&mut self, file: &[u8]) -> bool {
        *self.known.entry(file.to_vec()).or_insert_with(|| {
            let path = |bytes| Path::new(OsStr::from_bytes(bytes));
            if !self.globs.is_empty() {
                return self.globs.match_file(&env::current_dir().unwrap_or_default(), path(file));
            }
            // Whoever compiles a toolkit's own sources wants them instrumented.
            !self.folders.is_toolchains(path(file)) || file == self.source.as_bytes()
        })
    }
}
