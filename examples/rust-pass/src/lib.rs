//! Counts the calls of each device function, in a variable named `calls.FUNCTION`.
//!
//! It knows nothing of devshadow, nor that PTX allows no dot in a name.

use llvm_plugin::inkwell::module::{Linkage, Module};
use llvm_plugin::inkwell::{AddressSpace, AtomicOrdering, AtomicRMWBinOp};
use llvm_plugin::{LlvmModulePass, ModuleAnalysisManager, PassBuilder, PreservedAnalyses};

const GLOBAL_ADDRESS_SPACE: u16 = 1;

#[llvm_plugin::plugin(name = "call-counter", version = "1")]
fn register(builder: &mut PassBuilder) {
    builder.add_pipeline_start_ep_callback(|passes, _| passes.add_pass(CallCounter));
}

struct CallCounter;

impl LlvmModulePass for CallCounter {
    fn run_pass(&self, module: &mut Module, _: &ModuleAnalysisManager) -> PreservedAnalyses {
        let triple = module.get_triple().as_str().to_string_lossy().into_owned();
        if !triple.starts_with("nvptx") && !triple.starts_with("amdgcn") {
            return PreservedAnalyses::All;
        }
        let (count, builder) =
            (module.get_context().i64_type(), module.get_context().create_builder());
        for function in module.get_functions() {
            let Some(entry_end) =
                function.get_first_basic_block().and_then(|entry| entry.get_terminator())
            else {
                continue;
            };
            let name = format!("calls.{}", function.get_name().to_string_lossy());
            let calls =
                module.add_global(count, Some(AddressSpace::from(GLOBAL_ADDRESS_SPACE)), &name);
            calls.set_linkage(Linkage::Internal);
            calls.set_initializer(&count.const_zero());

            builder.position_before(&entry_end);
            let one = count.const_int(1, false);
            builder
                .build_atomicrmw(
                    AtomicRMWBinOp::Add,
                    calls.as_pointer_value(),
                    one,
                    AtomicOrdering::Monotonic,
                )
                .expect("the builder is in place, and the type is an integer");
        }
        PreservedAnalyses::None
    }
}
