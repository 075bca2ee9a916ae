//! Which side of a compile a module is on, and how CUDA and HIP differ.

use devshadow_common::diagnostic::{Result, fail};
pub use devshadow_common::ir::Side;
use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use crate::llvm::{Global, Module, Visibility};

/// The architecture of HIP code that is compiled for its GPU only when it is loaded.
pub const SPIRV: &str = "amdgcnspirv";

pub const GENERIC_SPACE: u32 = 0;
pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;
pub const CONSTANT_SPACE: u32 = 4;

/// The language whose device code has this triple.
pub fn language(triple: &str) -> Option<Language> {
    match triple.split('-').collect::<Vec<_>>()[..] {
        ["nvptx64" | "nvptx", _, "cuda", ..] => Some(Language::Cuda),
        ["amdgcn" | "spirv64", _, "amdhsa", ..] => Some(Language::Hip),
        // After LLVM 23 the processor's family is part of the name, as in `amdgpu9.0a`.
        [arch, _, "amdhsa", ..] if arch.starts_with("amdgpu") => Some(Language::Hip),
        _ => None,
    }
}

/// Gives a module that has no triple, as Triton's have not, the one that its kernels are for.
pub fn supply_triple(module: Module) {
    let language_of = |function: Global| match function.name() {
        name if name.starts_with("llvm.nvvm.") => Some(Language::Cuda),
        name if name.starts_with("llvm.amdgcn.") => Some(Language::Hip),
        _ => function.kernel_convention(),
    };
    if !matches!(&*module.triple(), "" | "unknown" | "unknown-unknown-unknown") {
        return;
    }
    let annotated = (!module.annotated_for_nvptx("kernel").is_empty()).then_some(Language::Cuda);
    match annotated.or_else(|| module.functions().into_iter().find_map(language_of)) {
        Some(Language::Cuda) => module.set_triple(c"nvptx64-nvidia-cuda"),
        Some(Language::Hip) => module.set_triple(c"amdgcn-amd-amdhsa"),
        None => {}
    }
}

/// Such as 90 for a function that is compiled for `sm_90a`; zero if it does not say.
pub fn sm_number(function: Global) -> u32 {
    let cpu = function.string_attribute("target-cpu").unwrap_or_default().to_string();
    cpu.trim_matches(|character: char| !character.is_ascii_digit()).parse().unwrap_or(0)
}

/// What devshadow can do with a module.
pub enum Target {
    Device(Language),
    /// GPU code in which a variable cannot be exposed, with the target's name for a message.
    Unsupported(String),
    /// OpenMP offload or OpenCL, whose runtimes have their own ways to reach a variable.
    OtherLanguage,
    Host,
}

impl Target {
    pub fn of(module: Module) -> Self {
        const GPUS: [&str; 5] = ["nvptx", "amdgcn", "amdgpu", "r600", "spir"];
        let triple = module.triple();
        if !GPUS.iter().any(|gpu| triple.starts_with(gpu)) {
            return Self::Host;
        }
        // Not `!opencl.ocl.version`: ROCm's device libraries bring that into HIP.
        let is_opencl_kernel =
            |function: Global| !function.metadata("kernel_arg_addr_space").is_empty();
        match language(&triple) {
            _ if module.has_flag("openmp-device") => Self::OtherLanguage,
            Some(_) if triple.starts_with("spirv") => Self::Unsupported(SPIRV.into()),
            _ if module.functions().into_iter().any(is_opencl_kernel) => Self::OtherLanguage,
            Some(language) => Self::Device(language),
            None => Self::Unsupported(triple),
        }
    }

    pub fn side(&self) -> Side {
        match self {
            Self::Device(language) => Side::Device(*language),
            Self::Unsupported(_) | Self::OtherLanguage => Side::Foreign,
            Self::Host => Side::Host,
        }
    }
}

pub struct Dialect {
    /// Of the runtime's functions: `cudaMalloc`, `__cudaRegisterVar`.
    pub prefix: &'static str,
    /// Between a unit's own variable and its CUID.
    pub static_infix: &'static str,
    /// What clang gives a device variable.
    pub visibility: Visibility,
    pub wrapper_magic: u64,
    pub wrapper_section: &'static str,
    pub image_section: &'static str,
    pub image_alignment: u32,
}

impl Dialect {
    pub const fn of(language: Language) -> &'static Self {
        match language {
            Language::Cuda => &Self {
                prefix: "cuda",
                static_infix: "__static__",
                visibility: Visibility::Default,
                wrapper_magic: 0x4662_43B1,
                wrapper_section: ".nvFatBinSegment",
                image_section: ".nv_fatbin",
                image_alignment: 8,
            },
            Language::Hip => &Self {
                prefix: "hip",
                static_infix: ".static.",
                visibility: Visibility::Protected,
                wrapper_magic: 0x4849_5046,
                wrapper_section: ".hipFatBinSegment",
                image_section: ".hip_fatbin",
                image_alignment: 4096,
            },
        }
    }

    /// `__cudaRegisterVar` for `RegisterVar`, `__hip_module_ctor` for `_module_ctor`.
    pub fn internal(&self, name: &str) -> String {
        format!("__{}{name}", self.prefix)
    }
}

/// Gives a device global the visibility with which the GPU runtime finds it by name.
pub fn make_visible(global: Global, language: Language) {
    global.set_visibility(Dialect::of(language).visibility);
    if !global.module().has_flag("PIC Level") {
        global.set_dso_local();
    }
}

/// For a target on which nothing can be exposed. `variable` is one that would be, if its name is known.
pub fn refuse<T>(target: &str, variable: Option<Name>) -> Result<T> {
    let what = variable.map_or("nothing can be counted, checked or".into(), |name| {
        format!("`{}` cannot be", name.readable())
    });
    fail!("{what} exposed in code for `{target}`"; "build for NVIDIA or AMD processors by name, such as with `--offload-arch=gfx90a`")
}
