//! NVIDIA's toolkit. Its installers each lay it out in another way, so nvcc is asked where its parts are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use devshadow_common::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

use super::packages::CUDA;
use super::plan::Plan;
use super::programs::on_path;
use crate::report::{Failure, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    /// Major, minor and build.
    pub version: [u32; 3],
    /// The folder of `ptxas` and the other tools.
    pub tools: PathBuf,
    pub include: PathBuf,
    pub libraries: PathBuf,
    /// The folder that holds `libdevice`.
    pub nvvm: PathBuf,
}

impl Toolkit {
    /// Beside an nvcc of ours, this is a link to the real one.
    pub const REAL_NVCC: &str = "real-nvcc";
    /// Options that nvcc adds to each of its commands.
    pub const APPENDED_FLAGS: &str = "NVCC_APPEND_FLAGS";
    pub const PREPENDED_FLAGS: &str = "NVCC_PREPEND_FLAGS";
    /// The variables in which builds look for the toolkit's folder.
    pub const ROOT_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"];

    /// The one that a build would find, or else the one that `devshadow setup` has fetched.
    pub fn find_nvcc() -> Option<PathBuf> {
        let first_word = |name| shlex::split(&env::var(name).ok()?)?.into_iter().next();
        let named = ["CUDACXX", "NVCC"].into_iter().filter_map(first_word).map(PathBuf::from);
        let in_root = |root: PathBuf| root.join("bin/nvcc");
        let roots =
            Self::ROOT_VARIABLES.into_iter().filter_map(env::var_os).filter(|it| !it.is_empty());
        let usual = ["/usr/local/cuda".into()]
            .into_iter()
            .chain(CUDA.folder().map(|it| it.join("nvidia/cu13")));
        let places = named
            .chain(roots.map(PathBuf::from).map(in_root))
            .chain(["nvcc".into()])
            .chain(usual.map(in_root));
        let behind_ours =
            |path: PathBuf| fs::read_link(path.with_file_name(Self::REAL_NVCC)).unwrap_or(path);
        // nvcc looks for its profile beside the name that it was called by. A link may also lead to ccache.
        let mut found = places.flat_map(on_path).map(behind_ours).flat_map(fs::canonicalize);
        found.find(|it| {
            it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"nvcc"))
        })
    }

    pub fn find() -> Result<Self> {
        let nvcc = Self::find_nvcc().ok_or_else(|| {
            Diagnostic::error(
                "cannot find nvcc",
                "run `devshadow setup`, or put your CUDA toolkit's `bin` on the PATH",
            )
        })?;
        let unfit = |why: &str| {
            let help = "check that it can compile a file; CUDA_HOME names another toolkit";
            Failure::in_file(&nvcc, format!("it does not say where its toolkit is: {why}"), help)
        };
        let plan =
            Plan::of(Command::new(&nvcc).args(["-c", "probe.cu"]))?.map_err(|why| unfit(&why))?;
        Self::from_plan(&nvcc, &plan)
            .ok_or_else(|| unfit("`--dryrun` names no headers or no version"))
    }

    fn from_plan(nvcc: &Path, plan: &Plan) -> Option<Self> {
        let folders = |name, flag: &str| {
            let words = plan.variable(name).and_then(shlex::split).unwrap_or_default();
            Vec::from_iter(
                words.iter().flat_map(|it| fs::canonicalize(it.strip_prefix(flag).unwrap_or(it))),
            )
        };
        let number = |part| {
            let flag = format!("-D__CUDACC_VER_{part}__=");
            plan.steps.iter().find_map(|it| it.split_once(&flag)?.1.split(' ').next()?.parse().ok())
        };
        // A distribution's package has its headers and libraries among the system's.
        let holding = |folders: Vec<PathBuf>, system: &str, file| {
            folders.into_iter().chain([system.into()]).find(|it: &PathBuf| it.join(file).exists())
        };
        let include = holding(folders("INCLUDES", "-I"), "/usr/include", "cuda_runtime.h")?;
        let libraries =
            holding(folders("LIBRARIES", "-L"), "/usr/lib/x86_64-linux-gnu", "libcudadevrt.a");
        Some(Self {
            nvcc: nvcc.into(),
            version: [number("MAJOR")?, number("MINOR")?, number("BUILD")?],
            tools: fs::canonicalize(plan.variable("_HERE_")?).ok()?,
            libraries: libraries.unwrap_or_else(|| include.with_file_name("lib")),
            include,
            nvvm: fs::canonicalize(plan.variable("NVVMIR_LIBRARY_DIR")?).ok()?.parent()?.into(),
        })
    }
}
