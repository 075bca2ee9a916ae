//! The compilation unit id, which keeps the statics of different units apart.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::name;

use crate::ir::{images, names};
use crate::job::Context;
use crate::llvm::{Linkage, Module};

pub fn of_unit(cx: &Context) -> String {
    if let Some(cuid) = &cx.options.cuid {
        return cuid.clone();
    }
    if let Some(cuid) = cx.job.cuid() {
        return format!("{:x}", names::hash(cuid));
    }
    let source = cx.module.source_name();
    if !cx.job.starts_from_source() {
        // Each architecture's IR has a command of its own, so the command stays out of it.
        return left_by_clang(cx.module).unwrap_or_else(|| of_contents(cx.module));
    }
    let path = std::path::absolute(OsStr::from_bytes(source.as_bytes())).unwrap_or_default();
    format!("{:x}", names::hash([path.as_os_str().as_bytes(), &cx.job.command].join(&0)))
}

/// Two units can have one source name, but not also the same kernels, or else the same external
/// functions. Those are the same for each architecture.
fn of_contents(module: Module) -> String {
    let mut own = images::kernels(module);
    if own.is_empty() {
        own = module.functions();
        own.retain(|it| it.linkage() == Linkage::External);
    }
    own.retain(|it| !it.is_declaration() && !it.name_starts_with("__devshadow_"));
    let mut texts = Vec::from_iter(own.iter().map(|it| it.name()));
    texts.sort();
    texts.insert(0, module.source_name());
    format!("{:x}", names::hash(Vec::from_iter(texts.iter().map(|it| it.as_bytes())).join(&0)))
}

/// Clang's hash shows in `__hip_cuid_HASH` and in the statics that it renamed.
pub fn left_by_clang(module: Module) -> Option<String> {
    module.variables().into_iter().find_map(|variable| {
        let name = variable.name();
        let from_marker =
            name.as_bytes().strip_prefix(b"__hip_cuid_").and_then(|hash| str::from_utf8(hash).ok());
        let from_static = || names::split_static(&name).map(|(_, hash)| hash);
        from_marker.or_else(from_static).filter(|hash| name::is_cuid(hash)).map(str::to_owned)
    })
}
