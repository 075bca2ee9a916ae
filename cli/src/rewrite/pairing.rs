//! Finding each host module's device modules: those made from the same source file.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_common::ir::Side;
use devshadow_formats::Name;
use rayon::prelude::*;

use super::layout::Task;
use crate::arguments::Rewrite;
use crate::report::{Failure, InFile, Result};
use crate::{files, sys};

#[derive(Default)]
pub struct UnitModules<'a> {
    /// Or any module that is not CUDA or HIP device code.
    pub host: Option<&'a Task>,
    /// Each with its architecture.
    pub devices: Vec<(String, &'a Task)>,
    pub is_gpu_code: bool,
    /// Set where the source's name alone would not tell it from another unit.
    pub cuid: Option<String>,
}

struct Module<'a> {
    task: &'a Task,
    /// Nothing unless it is device code.
    arch: Option<String>,
    expects_device_code: bool,
    has_cuid: bool,
}

pub fn units<'a>(tasks: &'a [Task], arguments: &Rewrite) -> Result<Vec<UnitModules<'a>>> {
    let mut by_source: BTreeMap<Name, Vec<Module>> = BTreeMap::new();
    for skimmed in tasks.par_iter().map(skim).collect::<Vec<_>>() {
        let (source, module) = skimmed?;
        by_source.entry(source).or_default().push(module);
    }
    let mut units = Vec::new();
    for (source, modules) in by_source {
        if modules.iter().all(|module| module.arch.is_none()) {
            let is_told = arguments.image.is_some() || !arguments.pass.manifest.is_empty();
            for module in modules {
                if module.expects_device_code && !is_told {
                    return Err(no_partner(module.task, "device", &source));
                }
                units.push(UnitModules {
                    host: Some(module.task),
                    is_gpu_code: module.expects_device_code,
                    ..UnitModules::default()
                });
            }
        } else if modules.iter().filter(|module| module.arch.is_none()).count() <= 1 {
            units.push(pair(&source, modules)?);
        } else {
            units.extend(pair_by_folder(&source, modules)?);
        }
    }

    let pass = &arguments.pass;
    let is_for_one = arguments.image.is_some()
        || pass.cuid.is_some()
        || pass.emit_manifest.is_some()
        || !pass.manifest.is_empty();
    if is_for_one && units.iter().filter(|unit| unit.is_gpu_code).count() > 1 {
        return Err(Failure::Usage("`--image`, `--cuid`, `--manifest` and `--emit-manifest` are for one source file's modules".into()));
    }
    Ok(units)
}

fn skim(task: &Task) -> Result<(Name, Module<'_>)> {
    let label = files::label(&task.input);
    let ir = sys::ir_tools()?.outline(&label, &files::read(&task.input)?).in_file(&label)?;
    let arch = matches!(ir.side, Side::Device(_))
        .then(|| ir.arch.unwrap_or_else(|| "an unstated architecture".into()));
    Ok((
        ir.source,
        Module { task, arch, expects_device_code: ir.expects_device_code, has_cuid: ir.has_cuid },
    ))
}

/// Files of one name in several folders are different units.
fn pair_by_folder<'a>(source: &Name, modules: Vec<Module<'a>>) -> Result<Vec<UnitModules<'a>>> {
    let mut by_folder: BTreeMap<Option<&Path>, Vec<Module>> = BTreeMap::new();
    let hosts: Vec<_> =
        modules.iter().filter(|module| module.arch.is_none()).map(|module| module.task).collect();
    modules
        .into_iter()
        .for_each(|module| by_folder.entry(module.task.input.parent()).or_default().push(module));
    let is_whole = |modules: &Vec<Module>| {
        modules.iter().any(|module| module.arch.is_none())
            && modules.iter().any(|module| module.arch.is_some())
    };
    if !by_folder.values().all(is_whole) {
        return Err(two_candidates(hosts[0], hosts[1], "the host module", source));
    }
    let pair_in = |(folder, modules): (Option<&Path>, Vec<Module<'a>>)| {
        let place =
            [folder.unwrap_or(Path::new("")).as_os_str().as_bytes(), source.as_bytes()].join(&0);
        let cuid = (!modules.iter().any(|module| module.has_cuid))
            .then(|| format!("{:x}", md5::compute(place))[..16].to_owned());
        Ok(UnitModules { cuid, ..pair(source, modules)? })
    };
    by_folder.into_iter().map(pair_in).collect()
}

fn pair<'a>(source: &Name, modules: Vec<Module<'a>>) -> Result<UnitModules<'a>> {
    let mut unit = UnitModules { is_gpu_code: true, ..UnitModules::default() };
    for Module { task, arch, .. } in modules {
        let Some(arch) = arch else {
            unit.host.replace(task).map_or(Ok(()), |other| {
                Err(two_candidates(other, task, "the host module", source))
            })?;
            continue;
        };
        if let Some((_, other)) = unit.devices.iter().find(|(other, _)| *other == arch) {
            return Err(two_candidates(
                other,
                task,
                &format!("the device module for {arch}"),
                source,
            ));
        }
        unit.devices.push((arch, task));
    }
    Ok(unit)
}

fn two_candidates(one: &Task, other: &Task, role: &str, source: &Name) -> Failure {
    let message = format!("it and {} could both be {role} of `{source}`", files::label(&one.input));
    Failure::in_file(
        &other.input,
        message,
        "leave one out, or give each unit's modules a folder of their own",
    )
}

pub fn no_partner(task: &Task, side: &str, source: &Name) -> Failure {
    let message = format!("no {side} module of `{source}` is among the inputs");
    Failure::in_file(
        &task.input,
        message,
        "add it, or rewrite each on its own, with `--emit-manifest` and `--manifest`",
    )
}
