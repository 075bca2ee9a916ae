//! What the command line of the loading process says that the IR does not:
//! the CUID, whether device code is relocatable, and what the driver was asked for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use devshadow_common::command_line::{self, CommandLine, expand_response_files};
use devshadow_common::headers::Folders;
use devshadow_common::options::Options;
use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use crate::ir::target;

/// Empty under `opt` and in the `devshadow` command.
#[derive(Default)]
pub struct Job {
    /// Of this clang process: a `-cc1` job, or a driver that runs its only job itself.
    pub(super) own: CommandLine,
    /// Of the clang driver, if that is what started the job.
    pub(super) driver: CommandLine,
    /// The driver's words: the same for every job of one compile, and for the same command again.
    pub command: Vec<u8>,
    /// From `DEVSHADOW_OPTIONS` and `-fplugin-arg-devshadow-…`.
    pub options: Vec<u8>,
}

impl Job {
    pub fn of_this_process() -> Self {
        let words: Vec<_> = env::args_os().skip(1).collect();
        let (own, parent) = (CommandLine::parse(words.clone()), parent_id().to_string());
        let (own, driver_words) = match own.is_cc1() {
            true if is_clang(&parent) => (own, words_of(&parent)),
            true => (own, Vec::new()),
            false if is_clang("self") => (own, words),
            false => Default::default(),
        };
        let driver_words = expand_response_files(driver_words);
        let environment = env::var_os("DEVSHADOW_OPTIONS").unwrap_or_default();
        let options: Vec<_> = [environment.as_bytes()]
            .into_iter()
            .chain(own.values_after("-plugin-arg-devshadow"))
            .chain(own.values_joined("-fplugin-arg-devshadow-"))
            .map(Options::unwrapped)
            .collect();
        Self {
            options: options.join(&b';'),
            command: driver_words.join(OsStr::new("\0")).into_encoded_bytes(),
            driver: CommandLine::parse(driver_words),
            own,
        }
    }

    pub fn is_clang(&self) -> bool {
        !self.own.inputs().is_empty() || self.own.is_cc1()
    }

    /// A job has one input, which comes last.
    fn reads(&self, language: command_line::Language) -> bool {
        let mut inputs = self.own.inputs().iter().rev();
        inputs.find(|&&input| input != command_line::Language::Other) == Some(&language)
    }

    /// Whether no pass has seen the module before this pipeline.
    pub fn starts_from_source(&self) -> bool {
        // `-save-temps` passes the front end's output on as bitcode.
        let is_saved_source = self.saves_temps() && self.own.has(&["-aux-triple"]);
        self.is_clang() && (!self.reads(command_line::Language::Ir) || is_saved_source)
    }

    pub fn saves_temps(&self) -> bool {
        let mut flags =
            self.own.values_joined("-save-temps").chain(self.own.values_joined("--save-temps"));
        flags.next().is_some()
    }

    pub fn is_opencl(&self) -> bool {
        self.reads(command_line::Language::OpenCl)
    }

    /// The language, if this is the host job of a CUDA or HIP compile.
    pub fn host_language(&self) -> Option<Language> {
        target::language(str::from_utf8(self.own.values_after("-aux-triple").last()?).ok()?)
    }

    /// Whether this is a host job, and `amdgcnspirv` is among the compile's architectures.
    pub fn has_spirv_device(&self) -> bool {
        let lists = |flag| {
            self.driver.values_joined(flag).flat_map(|list| list.split(|&byte| byte == b','))
        };
        let is_listed = |flag| lists(flag).any(|arch| arch == target::SPIRV.as_bytes());
        let is_first =
            self.own.values_after("-aux-triple").any(|it| it.starts_with(b"spirv64-amd"));
        is_first
            || self.host_language().is_some()
                && is_listed("--offload-arch=")
                && !is_listed("--no-offload-arch=")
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
        let last = self.own.last_of(&["-fgpu-rdc", "-fcuda-rdc", "-fno-gpu-rdc", "-fno-cuda-rdc"]);
        self.starts_from_source().then(|| last.is_some_and(|flag| !flag.starts_with("-fno")))
    }

    pub fn has_other_plugins(&self) -> bool {
        self.own.values_joined("-fpass-plugin=").count() > 1
    }

    pub fn is_cc1(&self) -> bool {
        self.own.is_cc1()
    }

    /// Whether running this process again would compile the same source.
    pub fn compiles_gpu_source(&self) -> bool {
        self.reads(command_line::Language::Gpu)
    }

    pub fn is_optimising(&self) -> bool {
        self.own.values_joined("-O").last().is_some_and(|level| level != b"0")
    }

    /// Whether the compile is to have MC/DC, and this job was not told.
    pub fn lacks_drivers_mcdc(&self) -> bool {
        let last = self.driver.last_of(&["-fcoverage-mcdc", "-fno-coverage-mcdc"]);
        last == Some("-fcoverage-mcdc") && !self.own.has(&["-fcoverage-mcdc"])
    }

    /// A flag of the command that tunes the host's checks, and that the driver keeps from this job.
    pub fn hosts_sanitizer_flag(&self) -> Option<String> {
        ["-fno-sanitize", "-fsanitize-ignorelist", "-fsanitize-trap", "-fwrapv"]
            .into_iter()
            .find_map(|start| {
                Some(format!("{start}{}", Name::from(self.driver.values_joined(start).next()?)))
            })
    }

    pub fn header_folders(&self) -> Folders {
        // Under `-save-temps` this job reads bitcode, and was told of no headers.
        let unnamed = self.cuda_toolkit().into_iter().chain(["/usr/include".as_ref()]);
        // A driver that runs its only job itself keeps the folders that it has found to itself.
        let planned = (self.is_clang() && !self.is_cc1()).then(own_plan).flatten();
        Folders::of(
            &Vec::from_iter([&self.own, &self.driver].into_iter().chain(&planned)),
            &Vec::from_iter(unnamed.filter(|_| self.saves_temps())),
        )
    }

    pub fn cuda_toolkit(&self) -> Option<&Path> {
        let is_libdevice =
            |it: &&Path| it.parent().is_some_and(|it| it.ends_with("nvvm/libdevice"));
        let given = self
            .driver
            .values_joined("--cuda-path=")
            .last()
            .map(|it| OsStr::from_bytes(it).as_ref());
        given.or_else(|| self.linked_bitcode().find(is_libdevice)?.ancestors().nth(3))
    }

    /// The folder that clang would put in this job's coverage data.
    pub fn coverage_folder(&self) -> Option<Name> {
        self.mapped_folder("-fcoverage-compilation-dir=", "-fcoverage-prefix-map=")
    }

    /// Each old prefix of a file's name in that data, with the new.
    pub fn coverage_prefix_maps(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let maps = ["-ffile-prefix-map=", "-fcoverage-prefix-map="].into_iter();
        let split = |map: &[u8]| {
            let (old, new) = map.split_at(map.iter().position(|&byte| byte == b'=')?);
            Some((old.to_vec(), new[1..].to_vec()))
        };
        maps.flat_map(|flag| self.own.values_joined(flag)).filter_map(split).collect()
    }

    /// Whether it reads source, and makes a coverage mapping of it.
    pub fn maps_source(&self) -> bool {
        self.own.has(&["-fcoverage-mapping"])
            && (self.compiles_gpu_source() || self.reads(command_line::Language::Host))
    }

    /// The same as [`Self::coverage_folder`], for its debug information.
    pub fn debug_folder(&self) -> Option<Name> {
        self.mapped_folder("-fdebug-compilation-dir=", "-fdebug-prefix-map=")
    }

    fn mapped_folder(&self, flag: &'static str, map_flag: &'static str) -> Option<Name> {
        let folder = self.own.values_joined(flag).last()?;
        let remapped = self.own.values_joined(map_flag).filter_map(|map| {
            let (old, new) = map.split_at(map.iter().position(|&byte| byte == b'=')?);
            Some([&new[1..], folder.strip_prefix(old)?].concat())
        });
        Some(remapped.last().as_deref().unwrap_or(folder).into())
    }

    pub fn is_device_only(&self) -> bool {
        self.sides().ends_with("-device-only")
    }

    pub fn is_host_only(&self) -> bool {
        self.sides().ends_with("-host-only")
    }

    fn sides(&self) -> &str {
        let flags = [
            "--cuda-device-only",
            "--offload-device-only",
            "--cuda-host-only",
            "--offload-host-only",
            "--cuda-compile-host-device",
            "--offload-host-device",
        ];
        self.driver.last_of(&flags).unwrap_or_default()
    }

    /// Whether the result is headed for the linker, with no later chance to rewrite it.
    pub fn makes_object(&self) -> bool {
        !self.command.is_empty() && !self.driver.has(&["-emit-llvm", "-S", "--assemble"])
    }

    /// The image that a host job was given to embed.
    pub fn gpu_binary(&self) -> Option<PathBuf> {
        let path = self.own.values_after("-fcuda-include-gpubinary").last()?;
        Some(OsStr::from_bytes(path).into())
    }

    /// The bitcode files that clang links into the module.
    pub fn linked_bitcode(&self) -> impl Iterator<Item = &Path> {
        let files = ["-mlink-builtin-bitcode", "-mlink-bitcode-file"];
        let files = files.into_iter().flat_map(|flag| self.own.values_after(flag));
        files.map(|file| OsStr::from_bytes(file).as_ref())
    }

    /// Whether it links them after the pipeline, and so after devshadow's last run.
    pub fn links_bitcode_last(&self) -> bool {
        let flags = ["-mlink-builtin-bitcode-postopt", "-mno-link-builtin-bitcode-postopt"];
        self.own.last_of(&flags) == Some(flags[0])
    }
}

fn own_plan() -> Option<CommandLine> {
    let mut driver = Command::new(env::current_exe().ok()?);
    let plan = driver.arg("-###").args(env::args_os().skip(1)).stdin(Stdio::null()).output();
    command_line::planned_jobs(&plan.ok()?.stderr).pop()
}

fn is_clang(process: &str) -> bool {
    let program = fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.contains("clang")
}

fn words_of(process: &str) -> Vec<OsString> {
    let line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0);
    words.skip(1).map(|word| OsStr::from_bytes(word).into()).collect()
}
