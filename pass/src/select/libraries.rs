//! The user's device libraries that clang links in itself, with `-mlink-builtin-bitcode`.
//!
//! Their variables are in the module before the first pass, like the source's. But the host
//! compile never sees them, so clang registers none. Only the files can tell them apart.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::reserved::is_compilers_name;
use devshadow_formats::Name;

use super::choose::is_writable;
use crate::invocation::Job;
use crate::ir::target::SHARED_SPACE;
use crate::llvm::{Global, OwnedModule};

/// The names of the variables that these libraries define.
pub fn variables(job: &Job) -> Result<HashSet<Name>> {
    let mut names = HashSet::new();
    for path in job.linked_bitcode().filter(|path| !is_vendors(path)) {
        let label = path.display().to_string();
        let bytes = fs::read(path).map_err(|error| error.to_string());
        let library = match bytes.and_then(|bytes| OwnedModule::from_bitcode(&label, &bytes, false))
        {
            Ok(library) => library,
            Err(why) => {
                fail!("cannot read the device library `{label}`: {why}"; "give clang a bitcode file that can be read twice")
            }
        };
        let mut variables = library.module().definitions();
        variables.retain(|variable| !is_compilers_name(&variable.name()));
        let needs_exposing = |variable: &&Global| {
            is_writable(**variable) && variable.address_space() != SHARED_SPACE
        };
        if let Some(late) =
            variables.iter().find(needs_exposing).filter(|_| job.links_bitcode_last())
        {
            fail!(
                "clang links `{label}` after every pass, too late to expose `{}`", late.name().readable();
                "remove `-mlink-builtin-bitcode-postopt`, or link the library in from your pass"
            );
        }
        names.extend(variables.iter().map(|variable| variable.name()));
    }
    Ok(names)
}

/// NVIDIA's and AMD's math libraries are in every compile, and hold nothing to expose.
fn is_vendors(path: &Path) -> bool {
    const STEMS: [&str; 6] = ["libdevice.", "ocml.", "ockl.", "oclc_", "hip.", "asanrtl."];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    STEMS.iter().any(|stem| name.starts_with(stem))
}
