//! Which files to rewrite, and where each result goes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::arguments::Rewrite;
use crate::files;
use crate::report::{Failure, Result};

pub struct Task {
    pub input: PathBuf,
    pub destination: Destination,
    pub as_text: bool,
}

pub enum Destination {
    StandardOutput,
    File(PathBuf),
    /// One of several, under the output folder.
    InTree(PathBuf),
}

fn is_text(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll")
}

/// There is always at least one.
pub fn tasks(arguments: &Rewrite) -> Result<Vec<Task>> {
    let output = arguments.output.as_deref().filter(|path| !files::is_standard_stream(path));
    if let [input] = &arguments.inputs[..]
        && !input.is_dir()
    {
        let destination =
            output.map_or(Destination::StandardOutput, |path| Destination::File(path.to_owned()));
        return Ok(vec![Task {
            input: input.clone(),
            destination,
            as_text: arguments.text || output.is_some_and(is_text),
        }]);
    }
    let Some(folder) = output else {
        return Err(Failure::Usage("a folder or several files need `-o FOLDER`".into()));
    };

    let mut tasks = Vec::new();
    let mut writers: HashMap<PathBuf, PathBuf> = HashMap::new();
    for argument in &arguments.inputs {
        for (input, relative) in inputs_under(argument, folder)? {
            let mut path = folder.join(relative);
            if arguments.text {
                path.set_extension("ll");
            }
            if let Some(other) = writers.insert(path.clone(), input.clone()) {
                let message = format!(
                    "it and {} would both be written to {}",
                    files::label(&other),
                    files::label(&path)
                );
                return Err(Failure::in_file(
                    &input,
                    message,
                    "give the folder that holds both, or only one of them",
                ));
            }
            tasks.push(Task {
                input,
                as_text: is_text(&path),
                destination: Destination::InTree(path),
            });
        }
    }
    Ok(tasks)
}

/// Each with its path under the output folder.
fn inputs_under(argument: &Path, output: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    if files::is_standard_stream(argument) {
        return Err(Failure::Usage("standard input cannot be one of several inputs".into()));
    }
    if !argument.is_dir() {
        return Ok(vec![(argument.to_owned(), argument.file_name().unwrap_or_default().into())]);
    }
    let mut inputs = files::walk(argument, Some(output)).collect::<Result<Vec<_>>>()?;
    inputs.retain(|path| files::has_ir_extension(path) && !is_by_product(path));
    if inputs.is_empty() {
        return Err(Failure::in_file(
            argument,
            "this folder has no `.ll` or `.bc` file",
            "`clang -save-temps` leaves them",
        ));
    }
    let relative = |path: &Path| path.strip_prefix(argument).unwrap_or(path).to_owned();
    Ok(inputs.into_iter().map(|path| (path.clone(), relative(&path))).collect())
}

/// `-save-temps` also leaves earlier forms of a module, and the modules of a link.
fn is_by_product(path: &Path) -> bool {
    const OF_A_LINK: [&str; 5] =
        [".image.wrapper", ".0.0.preopt", ".0.2.internalize", ".0.4.opt", ".0.5.precodegen"];
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_from_link = OF_A_LINK.iter().any(|ending| stem.ends_with(ending));
    is_from_link
        || stem
            .strip_suffix(".tmp")
            .is_some_and(|later| path.with_file_name(format!("{later}.bc")).exists())
}
