//! Host code that stands for the device's edges and comparisons.
//!
//! Each function jumps to a block of its own for each site. So an edge gets a counter, a guard or a
//! call from the host's SanitizerCoverage pass, and a comparison gets an address to be known by.

use std::collections::HashMap;

use devshadow_common::diagnostic::Result;
use devshadow_formats::Name;
use devshadow_formats::feedback::{COMPARISONS_ROLE, EDGES_ROLE, Header};
use devshadow_formats::manifest::{Manifest, Variable};

use crate::ir::special_arrays;
use crate::ir::template::Template;
use crate::job::Context;
use crate::llvm::{Global, Module, Value};
use crate::tool::HostPass;

const PASS: &str = "SanitizerCoveragePass";

/// The hooks are weak, since a program whose host code compares nothing need not have them.
const FIND_HOOK: &str = "%number = call i32 @llvm.cttz.i32(i32 %width, i1 true)
  %at.hook = getelementptr ptr, ptr @__devshadow_comparison_hooks, i32 %number
  %hook = load ptr, ptr %at.hook
  %has.hook = icmp ne ptr %hook, null
  br i1 %has.hook, label %jump, label %none
none:
  ret void
jump:";

const HOOKS: &str = "declare i32 @llvm.cttz.i32(i32, i1)
declare extern_weak void @__sanitizer_cov_trace_cmp1(i8, i8)
declare extern_weak void @__sanitizer_cov_trace_cmp2(i16, i16)
declare extern_weak void @__sanitizer_cov_trace_cmp4(i32, i32)
declare extern_weak void @__sanitizer_cov_trace_cmp8(i64, i64)
@__devshadow_comparison_hooks = private constant [4 x ptr] [ptr @__sanitizer_cov_trace_cmp1,
  ptr @__sanitizer_cov_trace_cmp2, ptr @__sanitizer_cov_trace_cmp4, ptr @__sanitizer_cov_trace_cmp8]";

/// Each variable's [`Replay`](devshadow_formats::feedback::Replay) function.
#[derive(Default)]
pub struct OnHost(HashMap<Name, Global>);

impl HostPass for OnHost {
    /// Adding the functions right before the pass keeps the optimiser from merging their blocks.
    fn before_pass(
        &mut self,
        cx: &mut Context,
        pass: &str,
        manifest: Option<&mut Manifest>,
    ) -> Result<()> {
        let Some(manifest) = manifest.filter(|_| pass == PASS && self.0.is_empty()) else {
            return Ok(());
        };
        for role in [EDGES_ROLE, COMPARISONS_ROLE] {
            let variable = manifest.with_role(role).map(|index| &manifest.variables[index]);
            if let Some(variable) = variable.filter(|it| Header::sites(it.size) > 0) {
                let function = define(cx.module, role, Header::sites(variable.size));
                special_arrays::keep_alive(cx.module, &[function]);
                self.0.insert(variable.name.clone(), function);
            }
        }
        Ok(())
    }

    fn host_half(&mut self, _: &mut Context, variable: &Variable) -> Result<Option<Value>> {
        Ok(self.0.get(&variable.name).map(|function| **function))
    }
}

fn define(module: Module, role: &str, sites: usize) -> Global {
    let (declarations, attributes, start, body) = match role {
        EDGES_ROLE => ("", "", "", ""),
        _ => (
            HOOKS,
            "nosanitize_coverage",
            FIND_HOOK,
            "call void %hook(i64 %left, i64 %right) nomerge",
        ),
    };
    let name = format!("__devshadow_device_{role}");
    let each = |part: &dyn Fn(usize) -> String, between| {
        Vec::from_iter((0..sites).map(part)).join(between)
    };
    let addresses = each(&|site| format!("ptr blockaddress(@{name}, %site{site})"), ", ");
    let labels = each(&|site| format!("label %site{site}"), ", ");
    let blocks = each(&|site| format!("site{site}:\n {body}\n ret void"), "\n");
    let text = format!(
        "{declarations}
@{name}_blocks = private constant [{sites} x ptr] [{addresses}]
define void @{name}(i64 %site, i32 %width, i64 %left, i64 %right) noinline optnone nounwind {attributes} {{
  {start}
  %at.block = getelementptr ptr, ptr @{name}_blocks, i64 %site
  %block = load ptr, ptr %at.block
  indirectbr ptr %block, [{labels}]
{blocks}
}}"
    );
    Template(&text).instantiate(module, &[])
}
