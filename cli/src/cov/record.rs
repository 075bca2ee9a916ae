//! Running the tests, and saving all that a report needs.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use devshadow_formats::environment::{self, Note};

use super::binary::Binary;
use super::saved::{self, Run};
use crate::arguments::Cov;
use crate::findings::Collector;
use crate::report::{Failure, Result};
use crate::{files, run, sys};

/// Fills `folder`, and returns the command's status as a shell would report it.
pub fn tests(arguments: &Cov, folder: &Path, findings: &Collector) -> Result<u8> {
    let cannot_write = |error| Failure::cannot_write(folder, error);
    let folder = path::absolute(folder).map_err(cannot_write)?;
    if fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
        let help = "remove it, or name another; `--load` takes several";
        return Err(Failure::in_file(&folder, "this folder is not empty", help));
    }
    if folder.as_os_str().as_bytes().contains(&b'%') {
        let help = "name another with `--save` or TMPDIR";
        return Err(Failure::in_file(
            &folder,
            "LLVM cannot write profiles under a path with `%`",
            help,
        ));
    }
    let notes =
        tempfile::tempdir().map_err(|error| Failure::cannot_write(&std::env::temp_dir(), error))?;
    let name = if arguments.continuous { "%p-%m%c.profraw" } else { "%p-%m.profraw" };
    let mut command = run::preloaded(&arguments.command)?;
    command.env("LLVM_PROFILE_FILE", folder.join(saved::PROFILES).join(name));
    command.env(environment::NOTES_VARIABLE, notes.path());
    // The profile runtime makes the folder only in a process that has not inherited this.
    command.env_remove("__LLVM_PROFILE_RT_INIT_ONCE");
    if arguments.json {
        command.stdout(io::stderr());
    }
    findings.attach(&mut command);
    let status = sys::supervise(&mut command)
        .map_err(|error| run::cannot_start(&arguments.command, &error))?;
    save(&folder, &Notes::read(notes.path())?)?;
    Ok(sys::shell_status(status))
}

/// By kind, each text with how often it was left.
struct Notes(BTreeMap<String, BTreeMap<PathBuf, usize>>);

impl Notes {
    fn read(folder: &Path) -> Result<Self> {
        let mut notes = BTreeMap::<_, BTreeMap<_, _>>::new();
        for entry in
            fs::read_dir(folder).map_err(|error| Failure::cannot_read(folder, error))?.flatten()
        {
            let kind = entry.path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if let Ok(text) = fs::read_link(entry.path()) {
                *notes.entry(kind).or_default().entry(text).or_default() += 1;
            }
        }
        Ok(Self(notes))
    }

    fn of(&self, note: Note) -> impl Iterator<Item = (&PathBuf, &usize)> {
        self.0.get(note.kind()).into_iter().flatten()
    }
}

fn save(folder: &Path, notes: &Notes) -> Result {
    let mut warnings = Vec::from_iter(notes.of(Note::Warning).map(|(text, _)| files::label(text)));
    for (path, count) in notes.of(Note::Unfinished) {
        let (path, runs) = (files::label(path), if *count == 1 { "run" } else { "runs" });
        warnings.push(format!("{count} {runs} of {path} ended without writing a profile"));
    }
    for (path, _) in notes.of(Note::Covered).filter(|(path, _)| !path.exists()) {
        warnings
            .push(format!("{} ran, but was removed before it could be read", files::label(path)));
    }
    let paths: BTreeMap<_, _> = notes.of(Note::Loaded).chain(notes.of(Note::Covered)).collect();
    let binaries = paths.into_keys().filter(|path| path.exists()).map(|path| Binary::read(path));
    let layouts = notes.of(Note::Layout).filter_map(|(id, _)| id.to_str()?.parse().ok());
    Run::save(folder, binaries.filter_map(Result::transpose), layouts.collect(), warnings)
}
