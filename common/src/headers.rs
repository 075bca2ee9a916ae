//! Telling the toolchain's own headers from a project's, which may be under `-isystem` too.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command_line::CommandLine;

/// The flags with which clang's driver names the folders that it has found by itself.
const BUILT_IN: [&str; 3] = ["-internal-isystem", "-internal-externc-isystem", "-resource-dir"];
const AS_SYSTEM: [&str; 4] = ["-isystem", "-c-isystem", "-cxx-isystem", "-idirafter"];
/// Build systems name these folders themselves.
const SIGNS_OF_A_TOOLKIT: [&str; 3] =
    ["cuda_runtime.h", "hip/hip_runtime.h", "devshadow_managed.h"];

/// Real paths, the deepest first, each with whether it is the toolchain's.
pub struct Folders {
    all: Vec<(PathBuf, bool)>,
    /// Whether clang takes some of the project's own for the system's.
    pub has_own_as_system: bool,
}

impl Folders {
    /// `more` are folders of the toolchain that the lines do not name.
    pub fn of(lines: &[&CommandLine], more: &[&Path]) -> Self {
        let named = |flags: &[&'static str]| {
            let values = lines.iter().flat_map(|line| {
                flags
                    .iter()
                    .flat_map(|flag| line.values_after(flag).chain(line.values_joined(flag)))
            });
            Vec::from_iter(values.flat_map(|it| Path::new(OsStr::from_bytes(it)).canonicalize()))
        };
        let mut toolchain = named(&BUILT_IN);
        toolchain.extend(more.iter().flat_map(|it| it.canonicalize()));
        let is_toolchains = |folder: &PathBuf| {
            // A distribution may put a toolkit straight into `/usr/include`, beside other projects.
            let mut around = folder.ancestors().filter(|it| *it != Path::new("/usr/include"));
            toolchain.contains(folder)
                || around.any(|it| SIGNS_OF_A_TOOLKIT.iter().any(|sign| it.join(sign).exists()))
        };
        let as_system = named(&AS_SYSTEM);
        let has_own_as_system = !as_system.iter().all(is_toolchains);
        let given = as_system.into_iter().chain(named(&["-I"]));
        let mut all = Vec::from_iter(
            given.chain(toolchain.clone()).map(|it| (it.clone(), is_toolchains(&it))),
        );
        all.sort_by_key(|(folder, _)| usize::MAX - folder.components().count());
        Self { all, has_own_as_system }
    }

    pub fn is_toolchains(&self, file: &Path) -> bool {
        let Some(Ok(own)) = Path::new(".").join(file).parent().map(Path::canonicalize) else {
            return false;
        };
        self.all.iter().find(|(folder, _)| own.starts_with(folder)).is_some_and(|it| it.1)
    }
}
