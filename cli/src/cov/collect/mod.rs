//! From what compilers and programs have written to a [`Run`], which owes nothing to LLVM.

mod binary;
mod by_nvcc;
mod counters;
mod decisions;
mod function;
mod lines;
mod part;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use devshadow_formats::environment::ImageCounts;
use devshadow_formats::saved_run::Run;
use devshadow_formats::{outline, record};
use rayon::prelude::*;

use self::binary::Binary;
pub use self::counters::Profiles;
use self::counters::{Counters, Writer};
use super::sum::Sum;
use crate::files;
use crate::report::{Failure, InFile, Result};

pub struct Collected {
    pub sum: Sum,
    /// The paths that were built for coverage.
    pub covered: Vec<PathBuf>,
    /// One of them that has no profile, if there is also a profile that is none of theirs.
    pub mismatched: Option<PathBuf>,
}

/// `loaded` are the ids of the layouts that ran.
pub fn binaries(
    paths: &[PathBuf],
    profiles: &Profiles,
    loaded: &BTreeSet<u64>,
) -> Result<Collected> {
    let seen = Mutex::new(HashSet::new());
    let read = |path: &PathBuf| {
        let Some(binary) = Binary::read(path)? else { return Ok(None) };
        let (writer, counters) = (Writer::of(&binary), profiles.of(&Writer::of(&binary)));
        let has_profile = counters.is_some();
        // Copies of a binary share its profiles, which must count once.
        let identity = (writer.clone(), binary.build_id.is_empty().then(|| binary.digest()));
        let is_new = seen.lock().expect("no holder panics").insert(identity);
        let run = is_new.then(|| part::of_binary(&binary, &counters.unwrap_or_default(), loaded));
        let run = run.transpose().in_file(&files::label(path))?.unwrap_or_default();
        Ok(Some((binary.path, writer, has_profile, run)))
    };
    let mut collected = Collected { sum: Sum::default(), covered: Vec::new(), mismatched: None };
    let mut writers = HashSet::new();
    // A large project's binaries have much in common, so few are held before they are added up.
    for some in paths.chunks(2 * rayon::current_num_threads()) {
        let parts = some.par_iter().map(read).collect::<Result<Vec<_>>>()?;
        for (path, writer, has_profile, run) in parts.into_iter().flatten() {
            collected.sum.add(run, path.parent());
            collected.mismatched = collected.mismatched.or((!has_profile).then(|| path.clone()));
            collected.covered.push(path);
            writers.insert(writer);
        }
    }
    for path in paths {
        let units = by_nvcc::unloaded(path, loaded)?;
        collected.covered.extend(units.first().map(|_| path.clone()));
        units.into_iter().for_each(|run| collected.sum.add(run, path.parent()));
    }
    collected.mismatched.take_if(|_| !profiles.has_one_of_none(&writers));
    Ok(collected)
}

/// For `--object`: a binary's functions, none of which has run.
pub fn unrun(path: &Path) -> Result<Run> {
    let Collected { sum, covered, .. } =
        binaries(&[path.into()], &Profiles::default(), &BTreeSet::new())?;
    let help = "compile and link it with `devshadow cc --coverage`";
    covered
        .first()
        .map(|_| sum.run)
        .ok_or_else(|| Failure::in_file(path, "it has no coverage data", help))
}

/// The kernels that are written in Python, as a process has left them.
pub fn python(path: &Path) -> Result<Run> {
    let mut run: Run = serde_json::from_slice(&files::read(path)?)
        .map_err(|error| Failure::cannot_read(path, error))?;
    for file in &mut run.files {
        file.digest = fs::read(files::path_of(&file.name)).ok().map(|it| outline::digest(&it));
    }
    Ok(run)
}

/// A device image with no host code, from the manifest and the counts that processes have left.
pub fn image(manifest: &Path, counted: &[ImageCounts], loaded: &BTreeSet<u64>) -> Result<Run> {
    let label = files::label(manifest);
    let manifests = record::decode_all(&files::read(manifest)?).in_file(&label)?;
    let Some((unit, profile)) = manifests.iter().find_map(|it| Some((it, it.profile.as_ref()?)))
    else {
        return Ok(Run::default());
    };
    let mut sums = vec![Counters::default(); profile.functions.len()];
    for counted in
        counted.iter().filter(|it| profile.layouts.iter().any(|layout| layout.id == it.layout))
    {
        for (sum, counts) in sums.iter_mut().zip(&counted.counts) {
            sum.add(counts.iter().copied(), &[]);
        }
    }
    match profile.line_flags {
        Some(_) => Ok(by_nvcc::unit(unit, &sums)),
        None => part::of_image(profile, &sums, loaded).in_file(&label),
    }
}
