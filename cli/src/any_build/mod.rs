//! `devshadow build`: any build that uses nvcc, with our shims in its way.

mod environment;
mod outdated;
mod summary;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use devshadow_common::diagnostic::Diagnostic;

use self::outdated::Outdated;
use crate::arguments::AnyBuild;
use crate::report::{self, Result};
use crate::shims::journal::{self, Entry, Route, Run};
use crate::shims::{Shims, WATCH_FILE};
use crate::{assets, files, sys};

/// Ends as the build does.
pub fn run(arguments: &AnyBuild) -> Result {
    let shims = Shims::create(&arguments.build, &arguments.for_nvcc, true)?;
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let run =
        Run { folder: files::full_path("."), name: format!("{} {started:?}", std::process::id()) };
    let (folder, name) = last_build(&run.folder)?;
    files::write(&folder, &name, shims.folder.as_os_str().as_bytes())?;
    let steps = steps_file(&run.folder)?;
    _ = fs::remove_file(&steps);

    let mut command = Command::new(&arguments.command[0]);
    environment::set(command.args(&arguments.command[1..]), &shims, &run, &steps);
    let outdated = Outdated::mark(&shims, &run);
    let status = sys::run(&mut command);
    outdated.restore_unbuilt();
    let status = status?;
    summary::print(&shims, &run, &fs::read_to_string(steps).unwrap_or_default(), status.success());
    sys::end_like(status)
}

/// The file that names the shims of the last `devshadow build` in a folder.
fn last_build(project: &Path) -> Result<(PathBuf, String)> {
    Ok((
        assets::cache_of_all_releases()?.join("projects"),
        format!("{:x}", md5::compute(project.as_os_str().as_bytes())),
    ))
}

/// Any nvcc that is not ours lists its steps here. Cargo would build again if the path changed.
fn steps_file(project: &Path) -> Result<PathBuf> {
    last_build(project).map(|(folder, name)| folder.join(format!("{name}-{WATCH_FILE}")))
}

fn last_shims(project: &Path) -> Option<Shims> {
    let (folder, name) = last_build(project).ok()?;
    let shims = fs::read(folder.join(name)).ok()?;
    Shims::open(files::path_of(&shims[..].into())).ok()
}

/// Test commands such as `make test` and `cargo test` also build. Where `devshadow build` has run,
/// they get its compilers, or they would replace what it has made.
pub fn continue_in(command: &mut Command) {
    let run = Run { folder: files::full_path("."), name: String::new() };
    let shims = last_shims(&run.folder).filter(|_| env::var_os(Shims::VARIABLE).is_none());
    if let Some((shims, steps)) = shims.zip(steps_file(&run.folder).ok()) {
        log::debug!("the command gets the compilers of the last `devshadow build` here");
        environment::set(command, &shims, &run, &steps);
        // A build folder keeps the options that it was last built with.
        command.env_remove(Shims::VARIABLE);
    }
}

/// A run with no finding says nothing of the files that have no checks.
pub fn warn_of_unchecked_files() {
    let here = files::full_path(".");
    let Some(shims) = last_shims(&here).filter(|it| !it.settings.build.sanitize.is_empty()) else {
        return;
    };
    let is_of_it = |it: &Entry| it.shims == shims.folder && it.run.folder == here;
    let sources = journal::entries().filter(is_of_it).flat_map(|it| it.sources);
    let mut names = Vec::from_iter(
        sources.filter(|it| !matches!(it.route, Route::Clang)).map(|it| summary::label(&it.path)),
    );
    names.sort();
    names.dedup();
    if !names.is_empty() {
        let message =
            format!("the sanitizers did not check what nvcc has built: {}", names.join(", "));
        report::say(
            None,
            &Diagnostic::warning(
                message,
                "`devshadow build` has said why clang could not build each",
            ),
        );
    }
}
