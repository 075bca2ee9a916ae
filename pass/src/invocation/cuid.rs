//! The compilation unit id, which keeps the statics of different units apart.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::name;

use crate::invocation::Context;
use crate::ir::names;
use crate::llvm::Module;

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
        return left_by_clang(cx.module).unwrap_or_else(|| format!("{:x}", names::hash(source)));
    }
    let path = std::path::absolute(OsStr::from_bytes(source.as_bytes())).unwrap_or_default();
    format!("{:x}", names::hash([path.as_os_str().as_bytes(), &cx.job.command].join(&0)))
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
