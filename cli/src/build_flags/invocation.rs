//! What a compiler's command line asks for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devshadow_common::command_line::{CommandLine, Language};

const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

const STOPS_BEFORE_LINKING: [&str; 18] = [
    "-c",
    "--compile",
    "-S",
    "--assemble",
    "-E",
    "--preprocess",
    "-M",
    "--dependencies",
    "-MM",
    "--user-dependencies",
    "-r",
    "-fsyntax-only",
    "--precompile",
    "--analyze",
    "--emit-static-lib",
    "--cuda-device-only",
    "--offload-device-only",
    // hipcc's name for a device-only compile.
    "--genco",
];

pub struct Invocation<'a> {
    /// The compiler and its arguments, without launchers such as ccache.
    pub words: &'a [OsString],
    pub line: CommandLine,
}

impl<'a> Invocation<'a> {
    pub fn new(command: &'a [OsString]) -> Self {
        let is_launcher = |word: &&OsString| {
            LAUNCHERS.iter().any(|launcher| Path::new(word).file_name() == Some(launcher.as_ref()))
        };
        let launchers = command.iter().take_while(is_launcher).count().min(command.len() - 1);
        let words = &command[launchers..];
        Self { words, line: CommandLine::parse(words[1..].to_vec()) }
    }

    pub fn has_input(&self, language: Language) -> bool {
        self.line.inputs().contains(&language)
    }

    pub fn compiles_relocatable_code(&self) -> bool {
        self.has_input(Language::Gpu) && self.line.last_of(&["-fgpu-rdc"]).is_some()
    }

    /// Whether clang would, if it wrote its messages itself.
    pub fn may_use_colours(&self) -> bool {
        let against = ["-fno-color-diagnostics", "-fdiagnostics-color=never"];
        std::io::IsTerminal::is_terminal(&std::io::stderr())
            && self.line.last_of(&against).is_none()
    }

    pub fn links(&self) -> bool {
        self.line.inputs().iter().any(|&input| input != Language::Header)
            && !self.line.has(&STOPS_BEFORE_LINKING)
    }

    /// The library that lets kernels launch kernels, if this links relocatable CUDA code. nvcc
    /// adds it unasked, and clang's device linker takes it only by its path.
    pub fn cuda_device_runtime(&self) -> Option<PathBuf> {
        self.line.values_joined("-lcudart").next()?;
        self.line.last_of(&["-fgpu-rdc", "--offload-link"])?;
        let folders = self.line.values_joined("-L").chain(self.line.values_after("-L"));
        let mut places =
            folders.map(|folder| Path::new(OsStr::from_bytes(folder)).join("libcudadevrt.a"));
        places.find(|place| place.exists())
    }

    /// Whether it links a shared library, to which clang gives no sanitizer's runtime.
    pub fn links_library_without_runtime(&self) -> bool {
        self.links()
            && self.line.has(&["-shared", "--shared"])
            && !self.line.has(&["-shared-libsan", "-shared-libasan", "-fno-sanitize-link-runtime"])
    }

    pub fn output(&self) -> &Path {
        let given = self.line.values_after("-o").chain(self.line.values_joined("-o"));
        let last = given.filter(|path| !path.is_empty()).last();
        Path::new(OsStr::from_bytes(last.unwrap_or(b"a.out")))
    }

    pub fn asks_for_mcdc(&self) -> bool {
        self.line.last_of(&["-fcoverage-mcdc", "-fno-coverage-mcdc"]) == Some("-fcoverage-mcdc")
    }

    /// The pass plugins that this command or its `jobs` load.
    pub fn plugins(&self, jobs: &[CommandLine]) -> Vec<PathBuf> {
        let lines = [&self.line].into_iter().chain(jobs);
        let mut plugins = Vec::new();
        for path in lines.flat_map(|line| line.values_joined("-fpass-plugin=")) {
            let path = PathBuf::from(OsStr::from_bytes(path));
            plugins.extend((!plugins.contains(&path)).then_some(path));
        }
        plugins
    }
}

/// Where more flags can go: at the end, or before `--`.
pub fn with_flags(command: &[OsString], flags: Vec<OsString>) -> Vec<OsString> {
    let end_of_flags = command.iter().position(|word| word == "--").unwrap_or(command.len());
    [&command[..end_of_flags], &flags, &command[end_of_flags..]].concat()
}

/// The driver would refuse these for a HIP device job, since it does not know that it is profiled.
pub fn with_profile_flags_for_host(words: Vec<OsString>) -> Vec<OsString> {
    let mut moved: Vec<OsString> = Vec::new();
    for word in words {
        let is_forwarded = moved.last().is_some_and(|last| last.as_bytes().starts_with(b"-X"));
        if !is_forwarded && (word == "-fcoverage-mcdc" || word == "-fprofile-continuous") {
            moved.push("-Xarch_host".into());
        }
        moved.push(word);
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links(line: &str) -> bool {
        Invocation::new(&Vec::from_iter(line.split(' ').map(Into::into))).links()
    }

    #[test]
    fn a_command_links_if_it_has_an_input_and_does_not_stop_early() {
        assert!(links("clang++ a.cu") && links("g++ a.o -o a.cu -Xlinker -S"));
        assert!(!links("ccache clang++ -c a.cpp") && !links("clang++ -v -I include"));
        assert!(!links("clang++ -x c++-header a.inc"));
    }
}
