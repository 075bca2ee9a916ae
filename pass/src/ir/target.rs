//! Which side of a compile a module is on, and how CUDA and HIP differ.

pub use devshadow_common::ir::Side;
use devshadow_formats::manifest::Language;

use crate::llvm::{Global, Module, Visibility};

pub const GENERIC_SPACE: u32 = 0;
pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;
pub const CONSTANT_SPACE: u32 = 4;

pub fn side(module: Module) -> Side {
    let triple = module.triple();
    let language = match triple.split('-').collect::<Vec<_>>()[..] {
        ["nvptx64" | "nvptx", _, "cuda", ..] => Language::Cuda,
        ["amdgcn", _, "amdhsa", ..] => Language::Hip,
        ["nvptx64" | "nvptx" | "amdgcn" | "r600", ..] => return Side::Foreign,
        [arch, ..] if arch.starts_with("spir") => return Side::Foreign,
        _ => return Side::Host,
    };
    // Not `!opencl.ocl.version`: ROCm's device libraries bring that into HIP.
    let is_opencl_kernel = |function: Global| {
        function.has_kernel_convention() && !function.metadata("kernel_arg_addr_space").is_empty()
    };
    if module.has_flag("openmp-device") || module.functions().into_iter().any(is_opencl_kernel) {
        return Side::Foreign;
    }
    Side::Device(language)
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
