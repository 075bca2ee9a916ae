//! What the command line of the loading process says that the IR does not:
//! the CUID, whether device code is relocatable, and what the driver was asked for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::{env, fs};

use devshadow_common::options::Options;
use devshadow_common::response_files::expand_response_files;
use devshadow_formats::manifest::Language;

/// Empty under `opt` and in the `devshadow` command.
#[derive(Default)]
pub struct Job {
    /// Of this clang process: a `-cc1` job, or a driver that runs its only job itself.
    own: Arguments,
    /// Of the clang driver, if that is what started the job.
    driver: Arguments,
    /// From `DEVSHADOW_OPTIONS` and `-fplugin-arg-devshadow-…`.
    pub options: Vec<u8>,
}

#[derive(Clone, Default)]
struct Arguments(Vec<Vec<u8>>);

impl Job {
    pub fn of_this_process() -> Self {
        let arguments = Arguments::new(env::args_os());
        let own =
            if arguments.is_cc1() || is_clang("self") { arguments } else { Arguments::default() };
        let parent = parent_id().to_string();
        let driver = if !own.is_cc1() {
            own.clone()
        } else if is_clang(&parent) {
            let line = fs::read(format!("/proc/{parent}/cmdline")).unwrap_or_default();
            Arguments::new(line.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).into()))
        } else {
            Arguments::default()
        };
        let environment = env::var_os("DEVSHADOW_OPTIONS").unwrap_or_default();
        let options: Vec<_> = [environment.as_bytes()]
            .into_iter()
            .chain(own.values_after("-plugin-arg-devshadow"))
            .chain(own.values_joined("-fplugin-arg-devshadow-"))
            .map(Options::unwrapped)
            .collect();
        let options = options.join(&b';');
        Self { own, driver, options }
    }

    pub fn is_clang(&self) -> bool {
        !self.own.0.is_empty()
    }

    /// Whether no pass has seen the module before this pipeline.
    pub fn starts_from_source(&self) -> bool {
        let is_ir_file =
            |argument: &&Vec<u8>| argument.ends_with(b".ll") || argument.ends_with(b".bc");
        let reads_ir = match self.own.values_after("-x").last() {
            Some(language) => language == b"ir",
            None => {
                let outputs: Vec<_> = self.own.values_after("-o").collect();
                self.own.0.iter().filter(is_ir_file).any(|file| !outputs.contains(&&file[..]))
            }
        };
        // `-save-temps` passes the front end's output on as bitcode.
        self.is_clang() && (!reads_ir || self.saves_temps() && self.own.has(&["-aux-triple"]))
    }

    pub fn saves_temps(&self) -> bool {
        self.own.values_joined("-save-temps").next().is_some()
    }

    pub fn is_opencl(&self) -> bool {
        self.own.values_after("-x").any(|language| matches!(language, b"cl" | b"clcpp"))
            || self.own.0.iter().any(|argument| argument.ends_with(b".cl"))
    }

    /// The language, if this is the host job of a CUDA or HIP compile.
    pub fn host_language(&self) -> Option<Language> {
        match self.own.values_after("-aux-triple").last() {
            Some(triple) if triple.starts_with(b"amdgcn") => Some(Language::Hip),
            Some(triple) if triple.starts_with(b"nvptx") => Some(Language::Cuda),
            _ => None,
        }
    }

    /// Clang's `-cuid=`, before hashing.
    pub fn cuid(&self) -> Option<&[u8]> {
        self.own.values_joined("-cuid=").last().filter(|cuid| !cuid.is_empty())
    }

    pub fn arch(&self) -> Option<String> {
        let arch = self.own.values_after("-target-cpu").last()?;
        // HIP tells `gfx90a:xnack+` from `gfx90a:xnack-`.
        let modes = self.own.values_after("-target-feature").filter_map(|feature| {
            let (sign, name) = str::from_utf8(feature).ok()?.split_at_checked(1)?;
            ["sramecc", "xnack"].contains(&name).then(|| format!(":{name}{sign}"))
        });
        Some(String::from_utf8_lossy(arch).into_owned() + &modes.collect::<String>())
    }

    /// Whether `-fgpu-rdc` is on; unknown where clang is not compiling source.
    pub fn is_relocatable(&self) -> Option<bool> {
        self.starts_from_source().then(|| self.own.has(&["-fgpu-rdc", "-fcuda-rdc"]))
    }

    pub fn is_cc1(&self) -> bool {
        self.own.is_cc1()
    }

    pub fn is_device_only(&self) -> bool {
        self.driver.has(&["--cuda-device-only", "--offload-device-only"])
    }

    pub fn is_host_only(&self) -> bool {
        self.driver.has(&["--cuda-host-only", "--offload-host-only"])
    }

    /// Whether the result is headed for the linker, with no later chance to rewrite it.
    pub fn makes_object(&self) -> bool {
        !self.driver.0.is_empty() && !self.driver.has(&["-emit-llvm", "-S"])
    }

    /// The image that a host job was given to embed.
    pub fn gpu_binary(&self) -> Option<PathBuf> {
        let path = self.own.values_after("-fcuda-include-gpubinary").last()?;
        Some(OsStr::from_bytes(path).into())
    }

    /// The same for every job of one compile, and for the same command again.
    pub fn command(&self) -> Vec<u8> {
        self.driver.0.get(1..).unwrap_or_default().join(&0)
    }
}

fn is_clang(process: &str) -> bool {
    let program = fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.contains("clang")
}

impl Arguments {
    /// The driver itself uses a response file for a very long command.
    fn new(arguments: impl Iterator<Item = OsString>) -> Self {
        let arguments = expand_response_files(arguments).into_iter().map(OsString::into_vec);
        // `-Xclang -x -Xclang y` reaches the job as `-x y`.
        Self(arguments.filter(|argument| argument != b"-Xclang").collect())
    }

    fn is_cc1(&self) -> bool {
        self.0.get(1).is_some_and(|first| first == b"-cc1")
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.0.iter().any(|argument| flags.iter().any(|flag| argument == flag.as_bytes()))
    }

    fn values_after(&self, flag: &'static str) -> impl Iterator<Item = &[u8]> {
        let pairs = self.0.windows(2).filter(move |pair| pair[0] == flag.as_bytes());
        pairs.map(|pair| &pair[1][..])
    }

    fn values_joined(&self, flag: &'static str) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter_map(move |argument| argument.strip_prefix(flag.as_bytes()))
    }
}
