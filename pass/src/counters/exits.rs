//! Which calls may end the thread. Sums in registers must be written out before one.
//!
//! A trap is not among them: after one, nothing on the device can be read.

use std::collections::HashSet;

use crate::llvm::{Global, Module, Value};

const EXITING_INTRINSICS: [&str; 2] = ["llvm.nvvm.exit", "llvm.amdgcn.endpgm"];

/// Functions defined elsewhere that are known to return or trap.
const HARMLESS_PREFIXES: [&str; 8] =
    ["llvm.", "__devshadow_", "__nv_", "__ocml_", "__ockl_", "__assertfail", "vprintf", "cuda"];
const HARMLESS_NAMES: [&str; 2] = ["malloc", "free"];

pub struct Exits(HashSet<Global>);

impl Exits {
    pub fn of(module: Module) -> Self {
        let mut exits = Self(HashSet::new());
        let exits_itself = |function: &Global| {
            let name = function.name();
            if function.is_declaration() {
                return EXITING_INTRINSICS.iter().any(|exit| name == (*exit).into())
                    || !HARMLESS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                        && !HARMLESS_NAMES.iter().any(|harmless| name == (*harmless).into());
            }
            function.instructions().any(|instruction| exits.may_exit(instruction))
        };
        let mut pending: Vec<_> = module.functions().into_iter().filter(exits_itself).collect();
        while let Some(function) = pending.pop() {
            if exits.0.insert(function) {
                pending.extend(function.calls().into_iter().map(|call| call.block().function()));
            }
        }
        exits
    }

    pub fn may_exit(&self, instruction: Value) -> bool {
        let Some(callee) = instruction.callee() else {
            return false;
        };
        match (callee.as_global(), callee.assembly_text()) {
            (Some(function), _) if function.is_function() => self.0.contains(&function),
            (_, Some(text)) => text.contains("exit") || text.contains("s_endpgm"),
            _ => true,
        }
    }
}
