//! A folder of shims. It is named after its settings, and never changes.
//!
//! ```text
//! settings.json
//! cuda/       links to the real toolkit, in its usual layout, with our bin/nvcc
//! linker/     ld under each of its names, for COMPILER_PATH
//! launcher    runs any command with that COMPILER_PATH
//! include/    headers that clang wants and a small toolkit lacks
//! ```

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use devshadow_common::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::arguments::{Build, ForNvcc};
use crate::environment::put_first;
use crate::report::{Failure, Result};
use crate::toolchain::{Clang, Plan, Toolkit};
use crate::{assets, build_flags, files};

const SETTINGS: &str = "settings.json";

/// GCC prefers `real-ld` to any other, whichever linker it was told to use. Clang takes the rest.
const LINKERS: [&str; 6] = ["real-ld", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"];

/// The starts of the names of a toolkit's tools, which may share their folder with any other program.
const TOOLS: [&str; 14] = [
    "__nvcc",
    "bin2c",
    "compute-sanitizer",
    "crt",
    "cu++filt",
    "cuda",
    "cuobjdump",
    "fatbinary",
    "ncu",
    "nsys",
    "nvdisasm",
    "nvlink",
    "nvpr",
    "ptxas",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub build: Build,
    pub for_nvcc: ForNvcc,
    pub clang: Clang,
    pub toolkit: Toolkit,
    /// `devshadow build` has made it, and a later one may bring other options.
    pub is_of_a_build: bool,
    command: PathBuf,
    /// Of this release and the user's plugins, so that a new one rebuilds.
    stamp: u64,
}

pub struct Shims {
    pub folder: PathBuf,
    pub settings: Settings,
}

impl Shims {
    /// Names the folder whose options hold, whichever folder's script a build has remembered.
    pub const VARIABLE: &str = "DEVSHADOW_SHIMS";

    pub fn create(build: &Build, for_nvcc: &ForNvcc, is_of_a_build: bool) -> Result<Self> {
        if build.feedback {
            return Err(Failure::Usage(
                "a fuzzer is built with `devshadow cc clang++ -fsanitize=fuzzer`, not through nvcc"
                    .into(),
            ));
        }
        build_flags::check(build)?;
        let toolkit = Toolkit::find()?;
        let clang = Clang::find_for(&toolkit)?;
        let (mut build, mut for_nvcc) =
            (Build { nvcc_compat: true, ..build.clone() }, for_nvcc.clone());
        let mut stamp = assets::digest().into_bytes();
        for path in for_nvcc.pass_plugin.iter_mut().chain(&mut build.profile_use) {
            stamp.extend(files::read(path)?);
            *path = path::absolute(&path).unwrap_or_default();
        }
        if for_nvcc.arch.extract_if(.., |it| it == "native").count() > 0 {
            for_nvcc.arch.extend(gpus_of_this_machine(&toolkit)?);
        }
        let command = env::current_exe()
            .map_err(|error| Failure::cannot_read("/proc/self/exe".as_ref(), error))?;
        let stamp = devshadow_formats::hash(stamp);
        Self::with(Settings { build, for_nvcc, clang, toolkit, is_of_a_build, command, stamp })
    }

    fn with(settings: Settings) -> Result<Self> {
        let json = serde_json::to_vec(&settings).map_err(|error| {
            Diagnostic::error(
                format!("cannot keep the build's options: {error}"),
                "move that file or program",
            )
        })?;
        let all = assets::cache_of_all_releases()?.join("shims");
        let shims =
            Self { folder: all.join(format!("{:016x}", devshadow_formats::hash(&json))), settings };
        if !shims.folder.exists() {
            let write = || {
                fs::create_dir_all(&all)?;
                let draft = tempfile::tempdir_in(&all)?;
                shims.write(&draft.path().join("shims"), &json)?;
                fs::rename(draft.path().join("shims"), &shims.folder)
            };
            // Another process may have been first.
            write().or_else(|error| {
                if shims.folder.exists() { Ok(()) } else { Err(Failure::cannot_write(&all, error)) }
            })?;
        }
        Ok(shims)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let read =
            fs::read(folder.join(SETTINGS)).and_then(|json| Ok(serde_json::from_slice(&json)?));
        let settings = read.map_err(|error| {
            let help = "configure a new build folder under `devshadow build`";
            Failure::in_file(&folder.join(SETTINGS), format!("cannot read it: {error}"), help)
        })?;
        Ok(Self { folder: folder.into(), settings })
    }

    /// The options of `other`, with the toolkit that a build folder was configured for.
    pub fn with_options_of(self, other: Self) -> Result<Self> {
        if other.settings.toolkit.nvcc == self.settings.toolkit.nvcc {
            return Ok(other);
        }
        Self::with(Settings {
            clang: Clang::find_for(&self.settings.toolkit)?,
            toolkit: self.settings.toolkit,
            ..other.settings
        })
    }

    pub fn cuda(&self) -> PathBuf {
        self.folder.join("cuda")
    }

    pub fn nvcc(&self) -> PathBuf {
        self.folder.join("cuda/bin/nvcc")
    }

    pub fn launcher(&self) -> PathBuf {
        self.folder.join("launcher")
    }

    pub fn missing_headers(&self) -> PathBuf {
        self.folder.join("include")
    }

    /// Makes GCC and clang under this command link with our `ld`.
    pub fn catch_links(&self, command: &mut Command) {
        put_first(command, "COMPILER_PATH", self.folder.join("linker"));
    }

    /// A script that runs this host compiler with our `ld`, for a build to remember.
    pub fn host_compiler(&self, real: &Path) -> Result<PathBuf> {
        let folder = self
            .folder
            .join(format!("host/{:016x}", devshadow_formats::hash(real.as_os_str().as_bytes())));
        let path = folder.join(real.file_name().unwrap_or_default());
        let written = fs::create_dir_all(&folder).and_then(|()| {
            let draft = tempfile::tempdir_in(&folder)?;
            write_script(
                &draft.path().join("script"),
                b"",
                &[self.launcher().as_ref(), real.as_ref()],
            )?;
            fs::rename(draft.path().join("script"), &path)
        });
        written.map(|()| path).map_err(|error| Failure::cannot_write(&folder, error))
    }

    fn write(&self, draft: &Path, json: &[u8]) -> io::Result<()> {
        for folder in ["cuda/bin", "linker", "include"] {
            fs::create_dir_all(draft.join(folder))?;
        }
        fs::write(draft.join(SETTINGS), json)?;
        fs::write(draft.join("include/curand_mtgp32_kernel.h"), "")?;
        let shim = |path: &str, words: &[&str]| {
            let start = [self.settings.command.as_os_str(), "shim".as_ref(), self.folder.as_ref()];
            write_script(
                &draft.join(path),
                b"",
                &Vec::from_iter(start.into_iter().chain(words.iter().map(OsStr::new))),
            )
        };
        shim("cuda/bin/nvcc", &["nvcc", "--"])?;
        LINKERS
            .iter()
            .try_for_each(|name| shim(&format!("linker/{name}"), &["linker", "--", name]))?;
        let linker = quoted(self.folder.join("linker").as_ref());
        let setting =
            [b"export COMPILER_PATH=", &linker[..], b"\"${COMPILER_PATH:+:$COMPILER_PATH}\"\n"];
        write_script(&draft.join("launcher"), &setting.concat(), &[])?;
        link_toolkit(&self.settings.toolkit, &draft.join("cuda"))
    }
}

fn link_toolkit(toolkit: &Toolkit, cuda: &Path) -> io::Result<()> {
    symlink(&toolkit.nvcc, cuda.join("bin").join(Toolkit::REAL_NVCC))?;
    for entry in fs::read_dir(&toolkit.tools)?.flatten() {
        if TOOLS.iter().any(|start| entry.file_name().as_bytes().starts_with(start.as_bytes())) {
            symlink(entry.path(), cuda.join("bin").join(entry.file_name()))?;
        }
    }
    for (name, real) in
        [("include", &toolkit.include), ("lib64", &toolkit.libraries), ("nvvm", &toolkit.nvvm)]
    {
        symlink(real, cuda.join(name))?;
    }
    // Meson would look for the version in the headers, and follows no link on the way.
    fs::write(
        cuda.join("version.txt"),
        format!("CUDA Version {}\n", toolkit.version.map(|it| it.to_string()).join(".")),
    )?;
    let others = fs::read_dir(toolkit.tools.with_file_name(""))?.flatten();
    let mut others = others.filter(|it| cuda.join(it.file_name()).symlink_metadata().is_err());
    others.try_for_each(|it| symlink(it.path(), cuda.join(it.file_name())))
}

fn gpus_of_this_machine(toolkit: &Toolkit) -> Result<Vec<String>> {
    let has_gpu = Command::new(toolkit.tools.join("__nvcc_device_query"))
        .output()
        .is_ok_and(|it| it.status.success());
    let plan = Plan::of(Command::new(&toolkit.nvcc).args(["-arch=native", "-c", "probe.cu"]))?
        .unwrap_or_default();
    let gpus = Vec::from_iter(
        plan.architectures()
            .into_iter()
            .map(|it| it.1)
            .filter(|it| has_gpu && it.starts_with("sm_")),
    );
    let none = || {
        Diagnostic::error(
            "`--arch native` finds no GPU on this machine",
            "name the GPU that runs the tests, as in `--arch sm_90`",
        )
    };
    Ok(Some(gpus).filter(|it| !it.is_empty()).ok_or_else(none)?)
}

fn quoted(word: &OsStr) -> Vec<u8> {
    shlex::bytes::try_quote(word.as_bytes()).expect("a path holds no NUL").into_owned()
}

/// After `preamble`, it runs `words` and its own arguments.
fn write_script(path: &Path, preamble: &[u8], words: &[&OsStr]) -> io::Result<()> {
    let words = Vec::from_iter(words.iter().map(|it| quoted(it))).join(&b' ');
    let mut file = fs::OpenOptions::new().write(true).create_new(true).mode(0o755).open(path)?;
    file.write_all(&[b"#!/bin/sh\n", preamble, b"exec ", &words, b" \"$@\"\n"].concat())
}
