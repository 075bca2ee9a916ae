//! Reading a device image of any format, bitcode included.

use std::collections::HashSet;

use devshadow_formats::image::{self, Contents, Symbol};
use devshadow_formats::manifest::Language;
use devshadow_formats::manifest::Manifest;
use devshadow_formats::{Error, record};

use super::target::{self, CONSTANT_SPACE, GENERIC_SPACE, GLOBAL_SPACE};
use crate::llvm::{Global, Linkage, Module, OwnedModule, Visibility};

pub fn read_image(bytes: &[u8]) -> devshadow_formats::Result<Contents> {
    if !image::is_bitcode(bytes) {
        return image::read(bytes);
    }
    let what = "device bitcode";
    let owned = OwnedModule::from_bitcode(what, bytes, false)
        .map_err(|why| Error::Corrupt { what, why })?;
    contents(owned.module())
}

pub fn contents(module: Module) -> devshadow_formats::Result<Contents> {
    let is_hip = target::language(&module.triple()) == Some(Language::Hip);
    let managed: HashSet<_> = module.annotated_for_nvptx("managed").into_iter().collect();
    let is_data = |variable: &Global| {
        !variable.is_declaration()
            && [GENERIC_SPACE, GLOBAL_SPACE, CONSTANT_SPACE].contains(&variable.address_space())
            && !["llvm.", record::DEVICE_SYMBOL_PREFIX]
                .iter()
                .any(|prefix| variable.name_starts_with(prefix))
    };
    let describe = |variable: Global| {
        let local = variable.linkage().is_local();
        Symbol {
            name: variable.name(),
            size: variable.size().unwrap_or(0),
            constant: variable.address_space() == CONSTANT_SPACE,
            managed: managed.contains(&variable),
            local,
            weak: !local && variable.linkage() != Linkage::External,
            reachable: !is_hip || !local && variable.visibility() != Visibility::Hidden,
        }
    };
    let records = records(module, record::DEVICE_SYMBOL_PREFIX)?;
    Ok(Contents {
        variables: module.variables().into_iter().filter(is_data).map(describe).collect(),
        kernels: kernels(module).into_iter().map(|kernel| kernel.name()).collect(),
        manifests: records.into_iter().map(|(_, manifest)| manifest).collect(),
    })
}

pub fn kernels(module: Module) -> Vec<Global> {
    // Before LLVM 20, clang marks CUDA kernels only by annotation.
    let mut kernels = module.annotated_for_nvptx("kernel");
    let annotated: HashSet<_> = kernels.iter().copied().collect();
    let by_convention =
        |function: &Global| function.has_kernel_convention() && !annotated.contains(function);
    kernels.extend(module.functions().into_iter().filter(by_convention));
    kernels
}

/// The manifests that an earlier run stored in variables whose names start with `prefix`.
pub fn records(module: Module, prefix: &str) -> devshadow_formats::Result<Vec<(Global, Manifest)>> {
    let mut records = Vec::new();
    for variable in
        module.variables().into_iter().filter(|variable| variable.name_starts_with(prefix))
    {
        let bytes = variable.initializer().and_then(|stored| stored.as_bytes()).unwrap_or_default();
        records
            .extend(record::decode_all(&bytes)?.into_iter().map(|manifest| (variable, manifest)));
    }
    Ok(records)
}

pub fn kernel_set(module: Module) -> HashSet<Global> {
    kernels(module).into_iter().collect()
}
