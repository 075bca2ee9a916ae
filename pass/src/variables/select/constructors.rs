//! Device constructors and destructors that a pass has added.

use devshadow_common::diagnostic::{Result, fail};

use crate::ir::special_arrays;
use crate::llvm::Module;

/// HIP's runtime runs them when it loads an image. CUDA's never does.
pub fn refuse_on_cuda(module: Module) -> Result<()> {
    for (array, what) in [("llvm.global_ctors", "constructor"), ("llvm.global_dtors", "destructor")]
    {
        let entries = special_arrays::elements(module, array);
        if let Some(function) =
            entries.iter().find_map(|it| it.element(1)?.without_casts().as_global())
        {
            fail!(
                "`{}` is a device {what}, which CUDA would never run", function.name().readable();
                "give variables their first values in their initialisers, or write them from the host. For SanitizerCoverage, add `-Xarch_device -mllvm=-sanitizer-coverage-drop-ctors`"
            );
        }
    }
    Ok(())
}
