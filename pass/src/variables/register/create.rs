//! Registration code for a unit that clang gave none.

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::manifest::{Language, Manifest, Variable};

use crate::ir::special_arrays;
use crate::ir::target::Dialect;
use crate::ir::template::Template;
use crate::job::{Context, cuid};
use crate::llvm::{Global, Linkage, Module, Visibility, version};
use crate::variables::glue::{Glue, Style};
use crate::variables::manifest::file;
use crate::variables::shadow::managed;

/// Clang emits no glue for a unit with neither kernels nor variables in its source.
pub fn for_manifest(cx: &Context, manifest: &Manifest) -> Result<Option<Glue>> {
    let (module, language) = (cx.module, manifest.language);
    let glue = |relocatable, constructor| {
        Ok(Some(Glue { language, relocatable, style: Style::Constructor(constructor) }))
    };
    if let Some(path) = cx.job.gpu_binary() {
        // No code of this image can run, so it matters only if the host asks for a variable.
        let is_wanted = |variable: &Variable| {
            module.variable(&variable.name).is_some() || managed::is_accessed(module, variable)
        };
        if !manifest.variables.iter().any(is_wanted) {
            return Ok(None);
        }
        return glue(false, with_image(module, language, &file::read_image(&path)?));
    }
    if language == Language::Hip && cx.job.is_relocatable() != Some(false) {
        // The driver defines these names for any suffix, so long as the units' differ.
        let hash = cuid::left_by_clang(module).unwrap_or_else(|| manifest.cuid.clone());
        return glue(true, for_linked_hip_image(module, &hash));
    }
    fail!(
        "this host module has no registration code to extend: clang emits it only when given the device image";
        "compile the host side with `-Xclang -fcuda-include-gpubinary -Xclang FILE`, or use `devshadow rewrite --image FILE`"
    )
}

/// Returns the constructor.
pub fn with_image(module: Module, language: Language, image: &[u8]) -> Global {
    let dialect = Dialect::of(language);
    let image = module.private_constant("", module.bytes(image));
    image.set_section(dialect.image_section).set_alignment(dialect.image_alignment);
    let handle = module.define_variable(dialect.internal("_gpubin_handle"), module.null(), 0);
    let constructor = constructor(language, image, handle);
    handle.set_linkage(Linkage::Internal);
    constructor
}

fn for_linked_hip_image(module: Module, hash: &str) -> Global {
    let suffix = if version::HIP_IMAGE_NAMED_BY_CUID { format!("_{hash}") } else { String::new() };
    let image = module.declare_variable(format!("__hip_fatbin{suffix}"), module.int(8), 0);
    image.set_constant(true).set_section(Dialect::of(Language::Hip).image_section);
    let handle = module.declare_variable(format!("__hip_gpubin_handle{suffix}"), module.ptr(), 0);
    let constructor = constructor(Language::Hip, image, handle);
    handle.set_visibility(Visibility::Hidden);
    if !version::HIP_IMAGE_NAMED_BY_CUID {
        handle.set_initializer(module.null());
        handle.share_within_binary();
    }
    constructor
}

/// The template finds the wrapper and the handle by name, so they are external while it is linked.
fn constructor(language: Language, image: Global, handle: Global) -> Global {
    let (module, dialect) = (image.module(), Dialect::of(language));
    let fields = [module.i32(dialect.wrapper_magic), module.i32(1), *image, module.null()];
    let wrapper =
        module.define_variable(dialect.internal("_fatbin_wrapper"), module.structure(&fields), 0);
    wrapper.set_constant(true).set_section(dialect.wrapper_section).set_alignment(8);
    let template = match language {
        Language::Cuda => Template(include_str!("cuda_constructor.ll")),
        Language::Hip => Template(include_str!("hip_constructor.ll")),
    };
    let constructor = template.instantiate(module, &[("handle", &handle.name().to_string())]);
    wrapper.set_linkage(Linkage::Internal);
    special_arrays::set_constructor(constructor, special_arrays::LAST_PRIORITY);
    constructor
}
