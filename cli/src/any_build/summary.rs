//! What `devshadow build` says when the build has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use devshadow_common::diagnostic::Diagnostic;

use crate::shims::Shims;
use crate::shims::journal::{self, Entry, Route, Run};
use crate::{files, report};

pub fn label(path: &Path) -> String {
    files::label(path.strip_prefix(files::full_path(".")).unwrap_or(path))
}

fn counted(count: usize) -> String {
    format!("{count} CUDA {}", if count == 1 { "file" } else { "files" })
}

/// `steps` is what any nvcc that was not ours has listed.
pub fn print(shims: &Shims, run: &Run, steps: &str, has_succeeded: bool) {
    let is_current =
        |it: &Entry| it.run.folder == run.folder && it.shims == shims.folder && it.output.exists();
    let (built, earlier): (Vec<_>, Vec<_>) = journal::entries()
        .filter(|it| it.run == *run || is_current(it))
        .partition(|it| it.run == *run);
    let sources = Vec::from_iter(built.iter().flat_map(|it| &it.sources));
    let count = |is_it: fn(&Route) -> bool| sources.iter().filter(|it| is_it(&it.route)).count();
    let (by_clang, flagged) =
        (count(|it| matches!(it, Route::Clang)), count(|it| matches!(it, Route::NvccWithFlags(_))));
    let up_to_date = earlier
        .iter()
        .flat_map(|it| &it.sources)
        .filter(|it| !matches!(it.route, Route::PlainNvcc(_)))
        .count();

    let mut line = format!("devshadow: instrumented {}", counted(by_clang + flagged));
    line.extend((flagged > 0).then(|| format!(", {flagged} of them through nvcc")));
    line.extend((up_to_date > 0).then(|| format!("; {up_to_date} from an earlier build stayed")));
    eprintln!("{line}");

    let warn = |file: Option<&str>, message: String, help: &str| {
        report::say(file, &Diagnostic::warning(message, help))
    };
    for (path, route) in BTreeMap::from_iter(sources.iter().map(|it| (&it.path, &it.route))) {
        let (why, effect) = match route {
            Route::Clang => continue,
            Route::NvccWithFlags(why) => {
                (why, "only its device lines are covered, and no sanitizer checks it")
            }
            Route::PlainNvcc(why) => (why, "it is not instrumented"),
        };
        warn(
            Some(&label(path)),
            format!("nvcc has built it, so {effect}"),
            &format!("clang could not: {}", files::label(why.as_ref())),
        );
    }
    let missed = missed(steps);
    if !missed.is_empty() {
        let message = format!(
            "{} went straight to the real nvcc: {}",
            counted(missed.len()),
            files::some_of(&missed, ", ")
        );
        let help = format!(
            "the build names nvcc by its full path, or was configured without devshadow; start in a new build folder, or give it {}",
            files::label(&shims.nvcc())
        );
        warn(None, message, &help);
    } else if sources.is_empty() && up_to_date == 0 && has_succeeded {
        let help = "if its files were up to date, clean it first; if CUDA is optional there, turn it on; for a build with clang or HIP, use `devshadow cc`";
        warn(None, "the command has compiled no CUDA file with nvcc".into(), help);
    }
    let most = sources.iter().map(|it| it.architectures).max().unwrap_or(0);
    if most > 2 && shims.settings.for_nvcc.arch.is_empty() {
        eprintln!(
            "devshadow: files were compiled for up to {most} GPU architectures; `--arch native` or `--arch sm_90` builds just the one that you test on"
        );
    }
}

/// Each row starts with a source file and a step.
fn missed(steps: &str) -> Vec<String> {
    let source = |row: &'_ str| Some(row.split_once(" , cicc")?.0.trim().to_owned());
    let sources = steps.lines().filter_map(source).filter(|it| !it.contains("CMakeCUDACompiler"));
    BTreeSet::from_iter(sources).into_iter().collect()
}
