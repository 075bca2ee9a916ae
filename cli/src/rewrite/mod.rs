//! `devshadow rewrite`.

mod layout;
mod pairing;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Mutex;

use devshadow_common::ir::{Rewriting, Rewritten};
use devshadow_common::options::Options;
use devshadow_common::output::Staged;
use devshadow_formats::manifest::Manifest;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use self::layout::{Destination, Task};
use self::pairing::UnitModules;
use crate::arguments::Rewrite;
use crate::report::{self, Failure, InFile, Result};
use crate::{files, sys};

struct Rewriter<'a> {
    arguments: &'a Rewrite,
    options: Options,
    progress: ProgressBar,
    /// Nothing is put in place until everything has been written.
    staged: Mutex<Vec<Staged>>,
}

pub fn run(arguments: &Rewrite) -> Result {
    let mut options = Options::default();
    // The manifest is staged here with the other outputs, not written by the pass.
    for (key, value) in
        arguments.pass.pairs().into_iter().filter(|(key, _)| *key != "emit-manifest")
    {
        options
            .set(key, value)
            .map_err(|error| Failure::Usage(format!("{}; {}", error.message, error.help)))?;
    }
    let tasks = layout::tasks(arguments)?;
    let is_tree = matches!(tasks[0].destination, Destination::InTree(_));
    if matches!(tasks[0].destination, Destination::StandardOutput)
        && !tasks[0].as_text
        && !arguments.force
        && io::stdout().is_terminal()
    {
        return Err(Failure::Usage(
            "not writing bitcode to a terminal: use `-S`, `-o FILE` or `-f`".into(),
        ));
    }
    let style = ProgressStyle::with_template("rewriting {wide_bar} {pos}/{len}")
        .expect("the template is valid");
    let progress = if is_tree {
        ProgressBar::new(tasks.len() as u64).with_style(style)
    } else {
        ProgressBar::hidden()
    };
    let rewriter = Rewriter { arguments, options, progress, staged: Mutex::default() };

    let outcome = match is_tree {
        true => rewriter.rewrite_tree(&tasks),
        false => rewriter
            .rewrite(&tasks[0], &rewriter.options, true)
            .and_then(|manifest| manifest.map_or(Ok(()), |it| rewriter.emit(&it))),
    };
    rewriter.progress.finish_and_clear();
    outcome?;
    let mut staged =
        rewriter.staged.into_inner().expect("no holder of the lock panics").into_iter();
    staged.try_for_each(|file| {
        let path = file.path().to_owned();
        file.commit().map_err(|error| Failure::cannot_write(&path, error))
    })
}

impl Rewriter<'_> {
    fn rewrite_tree(&self, tasks: &[Task]) -> Result {
        let units = pairing::units(tasks, self.arguments)?;
        let outcomes: Vec<_> = units.par_iter().map(|unit| self.rewrite_unit(unit)).collect();
        outcomes.into_iter().collect()
    }

    fn rewrite_unit(&self, unit: &UnitModules) -> Result {
        let mut options = self.options.clone();
        if let Some(cuid) = &unit.cuid {
            options.set("cuid", cuid.as_bytes())?;
        }
        let rewritten: Vec<_> =
            unit.devices.par_iter().map(|(_, task)| self.rewrite(task, &options, false)).collect();
        for ((arch, task), manifest) in unit.devices.iter().zip(rewritten) {
            let manifest = manifest?.expect("a device module has a manifest");
            if unit.host.is_none()
                && manifest.variables.iter().any(|variable| !variable.maybe_source)
            {
                return Err(pairing::no_partner(task, "host", &manifest.source));
            }
            // The host job refuses architectures that disagree, so the first speaks for all.
            if options.given_manifests.is_empty() {
                self.emit(&manifest)?;
            }
            options.given_manifests.push((arch.clone(), manifest));
        }
        match unit.host {
            Some(host) => self.rewrite(host, &options, unit.is_gpu_code).map(drop),
            None => Ok(()),
        }
    }

    fn rewrite(
        &self,
        task: &Task,
        options: &Options,
        takes_image: bool,
    ) -> Result<Option<Manifest>> {
        let label = files::label(&task.input);
        let image_path = self.arguments.image.as_deref().filter(|_| takes_image);
        let image = image_path.map(files::read).transpose()?;
        let rewriting = Rewriting {
            name: &label,
            bytes: &files::read(&task.input)?,
            options,
            image: image.as_deref(),
            with_remarks: self.arguments.verbose,
            as_text: task.as_text,
            is_last: !matches!(task.destination, Destination::InTree(_)),
        };
        let mut said = Vec::new();
        let rewritten = sys::ir_tools()?.rewrite(&rewriting, &mut said);
        self.progress
            .suspend(|| said.iter().for_each(|diagnostic| report::say(Some(&label), diagnostic)));
        let (bytes, manifest) = match rewritten.in_file(&label)? {
            Rewritten::Module { bytes, manifest } => (bytes, manifest.map(|manifest| *manifest)),
            Rewritten::BadImage(error) => {
                return Err(Failure::Error(image_path.map(files::label), error));
            }
        };

        match &task.destination {
            Destination::StandardOutput => files::print(|out| out.write_all(&bytes))?,
            Destination::File(path) => self.stage(path, &bytes)?,
            Destination::InTree(path) => {
                let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
                folder.map_err(|error| Failure::cannot_write(path, error))?;
                self.stage(path, &bytes)?;
            }
        }
        self.progress.inc(1);
        Ok(manifest)
    }

    fn emit(&self, manifest: &Manifest) -> Result {
        let path = self.arguments.pass.emit_manifest.as_ref();
        path.map_or(Ok(()), |path| self.stage(path.as_ref(), manifest.to_json().as_bytes()))
    }

    fn stage(&self, path: &Path, bytes: &[u8]) -> Result {
        let file = Staged::new(path, bytes).map_err(|error| Failure::cannot_write(path, error))?;
        self.staged.lock().expect("no holder of the lock panics").push(file);
        Ok(())
    }
}
