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
use crate::ir::target::SHARED_SPACE;
use crate::job::Job;
use crate::llvm::{Global, Module, OwnedModule};

#[derive(Default)]
pub struct Libraries {
    /// The names of the variables that they define.
    pub variables: HashSet<Name>,
    /// Each one's path and bitcode, with the functions that it offers.
    all: Vec<(String, Vec<u8>, Vec<Name>)>,
}

impl Libraries {
    pub fn read(job: &Job) -> Result<Self> {
        let mut libraries = Self::default();
        for path in job.linked_bitcode().filter(|path| !is_vendors(path)) {
            let label = path.display().to_string();
            let parse =
                |bytes: Vec<u8>| Ok((OwnedModule::from_bitcode(&label, &bytes, false)?, bytes));
            let (library, bytes) = match fs::read(path).map_err(|it| it.to_string()).and_then(parse)
            {
                Ok(read) => read,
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
            libraries.variables.extend(variables.iter().map(|variable| variable.name()));
            let mut functions = library.module().functions();
            functions.retain(|it| !it.is_declaration() && !it.linkage().is_local());
            libraries.all.push((label, bytes, functions.iter().map(|it| it.name()).collect()));
        }
        Ok(libraries)
    }

    /// Clang has linked only what the source calls. This adds what a pass has called since, and
    /// returns whether there was any.
    pub fn link_hooks(&self, module: Module) -> Result<bool> {
        let is_needed = |name: &Name| {
            module
                .function(name)
                .is_some_and(|it| it.is_declaration() && !it.live_users().is_empty())
        };
        let mut has_linked = false;
        for (label, bytes, functions) in &self.all {
            if functions.iter().any(is_needed) {
                if let Err(why) = module.link_needed(bytes) {
                    fail!("cannot link the device library `{label}`: {why}"; "build it with this clang, for this GPU");
                }
                has_linked = true;
            }
        }
        Ok(has_linked)
    }
}

/// NVIDIA's and AMD's math libraries are in every compile, and hold nothing to expose.
fn is_vendors(path: &Path) -> bool {
    const STEMS: [&str; 6] = ["libdevice.", "ocml.", "ockl.", "oclc_", "hip.", "asanrtl."];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    STEMS.iter().any(|stem| name.starts_with(stem))
}
