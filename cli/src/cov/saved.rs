//! A run of tests as a folder, which can be reported on where its programs are not.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use devshadow_formats::saved_run::{COUNTS_FILE, INDEX_FILE, Index, Run};
use devshadow_formats::without_bom;
use serde::Deserialize;

use super::collect::{self, Collected, Profiles};
use crate::files;
use crate::report::{Failure, InFile, Result};

pub fn check_is_new(folder: &Path) -> Result {
    match fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        true => {
            let help = "remove it, or name another; `--load` takes several";
            Err(Failure::in_file(folder, "this folder is not empty", help))
        }
        false => Ok(()),
    }
}

pub fn save(folder: &Path, run: &Run) -> Result {
    let mut files = [COUNTS_FILE, INDEX_FILE].into_iter().zip(run.encode());
    files.try_for_each(|(name, bytes)| files::write(folder, name, &bytes))
}

pub fn open(folder: &Path) -> Result<Run> {
    let path = folder.join(INDEX_FILE);
    let bytes = fs::read(&path).map_err(|error| {
        let help = "give a folder that `devshadow cov --save` made";
        Failure::in_file(&path, format!("cannot read it: {error}"), help)
    })?;
    let index = Index::decode(&bytes).in_file(&files::label(&path))?;
    let opened = match index.version {
        1 => open_version_1(folder, &bytes),
        _ => {
            let path = folder.join(COUNTS_FILE);
            files::read(&path).and_then(|it| Run::decode(&index, &it).in_file(&files::label(&path)))
        }
    };
    opened.map_err(|failure| match failure {
        Failure::Error(file, why) => {
            let message = format!("the saved run is damaged: {}", why.message);
            let help = "copy the whole folder again, or save the run again";
            Failure::Error(file, devshadow_common::diagnostic::Diagnostic::error(message, help))
        }
        other => other,
    })
}

/// It holds LLVM's own data: the coverage sections of each binary, and the raw profiles.
fn open_version_1(folder: &Path, index: &[u8]) -> Result<Run> {
    #[derive(Deserialize)]
    struct Index {
        binaries: usize,
        layouts: BTreeSet<u64>,
        warnings: Vec<String>,
    }
    let index: Index = serde_json::from_slice(without_bom(index))
        .map_err(|error| Failure::cannot_read(&folder.join(INDEX_FILE), error))?;
    let (mut profiles, profiles_folder) = (Profiles::default(), folder.join("profiles"));
    let paths = profiles_folder.exists().then(|| files::walk(&profiles_folder, None));
    let paths = paths.into_iter().flatten().collect::<Result<Vec<_>>>()?;
    // A run whose tests all died has none, and says so.
    if paths.is_empty() && index.binaries > 0 && index.warnings.is_empty() {
        return Err(Failure::in_file(&profiles_folder, "its profiles are missing", ""));
    }
    paths.iter().try_for_each(|path| profiles.add(path))?;

    let binaries = (0..index.binaries).map(|number| folder.join(format!("binaries/{number}.o")));
    let present = |path: std::path::PathBuf| {
        path.metadata().map_err(|error| Failure::cannot_read(&path, error)).map(|_| path)
    };
    let binaries = binaries.map(present).collect::<Result<Vec<_>>>()?;
    let Collected { sum, covered, mismatched } =
        collect::binaries(&binaries, &profiles, &index.layouts)?;
    match mismatched.or_else(|| binaries.into_iter().find(|it| !covered.contains(it))) {
        Some(path) => {
            Err(Failure::in_file(&path, "it is not the binary that wrote the profiles", ""))
        }
        None => Ok(Run { warnings: index.warnings, ..sum.run }),
    }
}
