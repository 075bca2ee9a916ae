//! Running the tests, and gathering what they have counted.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use devshadow_formats::environment::{self, ImageCounts, Note};

use super::collect::{self, Collected, Profiles};
use super::nvrtc;
use super::sum::Sum;
use crate::arguments::Cov;
use crate::findings::Collector;
use crate::report::{Failure, Result};
use crate::{files, run, sys};

const PROFILES: &str = "profiles";
/// Of the notes that `devshadow_hooks` leaves.
const PYTHON_EXTENSION: &str = "run";

/// Returns the command's status as a shell would report it, and what it has counted.
pub fn tests(arguments: &Cov, findings: &Collector) -> Result<(u8, Result<Sum>)> {
    let scratch = path::absolute(env::temp_dir()).and_then(tempfile::tempdir_in);
    let scratch = scratch.map_err(|error| Failure::cannot_write(&env::temp_dir(), error))?;
    let folder = scratch.path();
    if folder.as_os_str().as_bytes().contains(&b'%') {
        let message = "LLVM cannot write profiles under a path with `%`";
        return Err(Failure::in_file(folder, message, "name another with TMPDIR"));
    }
    let name = if arguments.continuous { "%p-%m%c.profraw" } else { "%p-%m.profraw" };
    let mut command = run::preloaded(&arguments.command)?;
    command.env("LLVM_PROFILE_FILE", folder.join(PROFILES).join(name));
    command.env(environment::NOTES_VARIABLE, folder);
    // The profile runtime makes the folder only in a process that has not inherited this.
    command.env_remove("__LLVM_PROFILE_RT_INIT_ONCE");
    if arguments.json {
        command.stdout(io::stderr());
    }
    // A kernel that CuPy finds in its cache does not pass through NVRTC.
    command.env("CUPY_CACHE_DIR", folder.join("cupy"));
    // Most tests never need it. A process that does, and finds none, leaves a warning.
    let nvrtc = nvrtc::Server::start(folder).ok();
    findings.attach(&mut command);
    let status = sys::run(&mut command)?;
    let mut counted = Notes::read(folder).and_then(|notes| gather(folder, &notes));
    if let (Some(nvrtc), Ok(sum)) = (nvrtc, &mut counted) {
        nvrtc.add_texts(&mut sum.run);
    }
    Ok((sys::shell_status(status), counted))
}

#[derive(Default)]
struct Notes {
    /// By kind, each text with how often it was left.
    links: BTreeMap<String, BTreeMap<PathBuf, usize>>,
    files: BTreeSet<PathBuf>,
}

impl Notes {
    fn read(folder: &Path) -> Result<Self> {
        let mut notes = Self::default();
        let entries = fs::read_dir(folder).map_err(|error| Failure::cannot_read(folder, error))?;
        for path in entries.flatten().map(|entry| entry.path()) {
            let kind = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            match fs::read_link(&path) {
                Ok(text) => *notes.links.entry(kind).or_default().entry(text).or_default() += 1,
                Err(_) => _ = notes.files.insert(path),
            }
        }
        Ok(notes)
    }

    fn of(&self, note: Note) -> impl Iterator<Item = (&PathBuf, &usize)> {
        self.links.get(note.kind()).into_iter().flatten()
    }

    fn files(&self, extension: &str) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().filter(move |path| path.extension() == Some(extension.as_ref()))
    }

    fn losses(&self) -> Vec<String> {
        let mut losses = Vec::from_iter(self.of(Note::Warning).map(|(text, _)| files::label(text)));
        for (path, count) in self.of(Note::Unfinished) {
            let (path, runs) = (files::label(path), if *count == 1 { "run" } else { "runs" });
            losses.push(format!("{count} {runs} of {path} ended without writing a profile"));
        }
        for (path, _) in self.of(Note::Covered).filter(|(path, _)| !path.exists()) {
            losses.push(format!(
                "{} ran, but was removed before it could be read",
                files::label(path)
            ));
        }
        losses
    }
}

fn gather(folder: &Path, notes: &Notes) -> Result<Sum> {
    let (mut warnings, mut profiles) = (notes.losses(), Profiles::default());
    let written = Some(folder.join(PROFILES)).filter(|it| it.exists());
    for path in written.iter().flat_map(|folder| files::walk(folder, None)) {
        // A process may have been killed as it wrote.
        match profiles.add(&path?) {
            Err(Failure::Error(_, why)) => {
                warnings.push(format!("a profile is left out: {}", why.message))
            }
            added => added?,
        }
    }
    let paths: BTreeSet<_> =
        notes.of(Note::Loaded).chain(notes.of(Note::Covered)).map(|it| it.0).collect();
    let paths = Vec::from_iter(paths.into_iter().filter(|path| path.exists()).cloned());
    let layouts = notes.of(Note::Layout).filter_map(|(id, _)| id.to_str()?.parse().ok()).collect();
    let Collected { mut sum, mismatched, .. } = collect::binaries(&paths, &profiles, &layouts)?;
    warnings.extend(
        mismatched.map(|path| format!("{} was replaced after it ran", files::label(&path))),
    );

    let read = |path: &PathBuf| {
        serde_json::from_slice(&files::read(path)?)
            .map_err(|error| Failure::cannot_read(path, error))
    };
    let counted: Vec<ImageCounts> =
        notes.files(ImageCounts::EXTENSION).map(read).collect::<Result<_>>()?;
    for manifest in notes.files(ImageCounts::MANIFEST_EXTENSION) {
        sum.add(collect::image(manifest, &counted, &layouts)?, None);
    }
    for path in notes.files(PYTHON_EXTENSION) {
        sum.add(collect::python(path)?, None);
    }
    sum.run.warnings = warnings;
    Ok(sum)
}
