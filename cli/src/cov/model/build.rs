//! From the sum of all runs to the report.

use std::collections::{BTreeMap, BTreeSet};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::saved_run::{Architecture, Function, Kind};
use rayon::prelude::*;

use super::file::{self, Contents};
use super::{Report, readable};
use crate::cov::sources::{self, Exclusions, Selection, Source, Sources, Trouble};
use crate::cov::sum::Sum;
use crate::report::Result;

pub fn build(all: Sum, selection: &Selection) -> Result<Report> {
    if all.run.files.is_empty() && all.run.cover.is_empty() {
        let help = "build under `devshadow build --coverage`, or compile and link with `devshadow cc --coverage`";
        return Err(Diagnostic::error("nothing that ran was built for coverage", help).into());
    }
    let Sources { all: sources, numbers, root } = selection.choose(&all)?;
    let mut functions = all.run.functions;
    functions
        .iter_mut()
        .flat_map(Function::spans_mut)
        .for_each(|span| span.file = numbers[span.file]);
    if sources.len() < numbers.len() {
        // Now that a file has one number under all its names, more functions turn out to be the same.
        let mut sum = Sum::default();
        functions.into_iter().for_each(|function| sum.add_function(function));
        functions = sum.run.functions;
    }

    let mut contents = Vec::from_iter(sources.iter().map(|_| Contents::default()));
    let mut for_other_architectures = BTreeSet::new();
    for function in &functions {
        if function.architecture != Architecture::Other {
            contents[function.span.file].functions.push(function);
            function
                .macros
                .iter()
                .for_each(|it| contents[it.span.file].macros.push((it, function)));
        } else if function.kind == Kind::Emitted && sources[function.span.file].is_reported {
            for_other_architectures.insert(readable(&function.name));
        }
    }

    let label = |it: &Source| crate::files::label(it.path.strip_prefix(&root).unwrap_or(&it.path));
    let mut without_host_code = BTreeSet::new();
    for (source, contents) in sources.iter().zip(&mut contents) {
        if source.is_reported && selection.skips_host_code(source) && contents.remove_host_code() {
            without_host_code.insert(label(source));
        }
    }

    let counts = |file: usize| sources[file].is_own || sources[file].is_reported;
    let build = |(source, contents): (&Source, &Contents)| {
        let text = source.text();
        let exclusions = text.as_deref().map(Exclusions::of).unwrap_or_default();
        let trouble =
            source.trouble(text.as_deref()).or(exclusions.unclosed.map(Trouble::Unclosed));
        (file::build(source.path.clone(), text, contents, exclusions, &counts), trouble)
    };
    let reported = sources.par_iter().zip(&contents).filter(|(source, _)| source.is_reported);
    let mut files: Vec<_> =
        reported.map(build).filter(|(file, _)| !file.combined.lines.is_empty()).collect();
    files.sort_by(|a, b| a.0.path.cmp(&b.0.path));
    sources::warn(files.iter().filter_map(|(file, trouble)| Some(((*trouble)?, &*file.path))));
    if files.is_empty() {
        let help = "check `--include`, `--exclude` and the exclusion markers; `--include '*'` takes every file";
        return Err(Diagnostic::error("the filters leave no file that has code", help).into());
    }

    let mut dependencies = BTreeMap::new();
    for (source, contents) in sources.iter().zip(&contents).filter(|_| selection.takes_own_files())
    {
        let has_code =
            contents.functions.iter().any(|it| !it.lines.is_empty()) || !contents.macros.is_empty();
        if has_code && !source.is_own {
            *dependencies.entry(source.library()).or_default() += 1;
        }
    }
    let files = Vec::from_iter(files.into_iter().map(|(file, _)| file));
    let total = files.iter().map(|file| file.figures).sum();
    // The process ends with the report, and freeing these one by one takes a tenth of its time.
    std::mem::forget(functions);
    let by_nvcc = sources.iter().filter(|it| it.is_by_nvcc()).map(label).collect();
    Ok(Report {
        files,
        total,
        root,
        dependencies,
        for_other_architectures,
        by_nvcc,
        without_host_code,
    })
}
