//! The instructions that no add may be moved across: sums in registers are written out before each.
//!
//! A call that may end the thread, or cannot return, is always one. A trap is not: after it, nothing on the device
//! can be read.

use std::collections::HashSet;

use crate::ir::calls;
use crate::llvm::{Global, Module, Value};

const EXITING_INTRINSICS: [&str; 2] = ["llvm.nvvm.exit", "llvm.amdgcn.endpgm"];
const EXITING_OPCODES: [&str; 2] = ["exit", "s_endpgm"];

/// Found in the name of every barrier and fence, as an intrinsic or in assembly.
const SYNCHRONISING: [&str; 2] = ["bar", "fence"];

/// Functions defined elsewhere that are known to return or trap.
const HARMLESS_PREFIXES: [&str; 8] =
    ["llvm.", "__devshadow_", "__nv_", "__ocml_", "__ockl_", "__assertfail", "vprintf", "cuda"];
const HARMLESS_NAMES: [&str; 2] = ["malloc", "free"];

pub struct Stops {
    /// The functions that hold a stop, or may.
    functions: HashSet<Global>,
    at_barriers: bool,
}

impl Stops {
    /// For counters that only the host can reach.
    pub fn at_exits(module: Module) -> Self {
        Self::find(module, false)
    }

    /// For counters whose address the host may hand to a kernel, whose threads then wait for each other's adds.
    pub fn at_exits_and_barriers(module: Module) -> Self {
        Self::find(module, true)
    }

    fn find(module: Module, at_barriers: bool) -> Self {
        let mut stops = Self { functions: HashSet::new(), at_barriers };
        let stops_itself = |function: &Global| match function.is_declaration() {
            true => stops.is_stopping_name(&function.name().to_string()),
            false => {
                function.instructions().any(|instruction| stops.contains(instruction))
                    || function.blocks().iter().all(|block| block.terminator().opcode() != "ret")
            }
        };
        stops.functions = calls::with_callers(module.functions().into_iter().filter(stops_itself));
        stops
    }

    fn is_stopping_name(&self, name: &str) -> bool {
        let is_harmless = HARMLESS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || HARMLESS_NAMES.contains(&name);
        !is_harmless || EXITING_INTRINSICS.contains(&name) || self.synchronises(name)
    }

    fn synchronises(&self, text: &str) -> bool {
        self.at_barriers && SYNCHRONISING.iter().any(|word| text.contains(word))
    }

    pub fn contains(&self, instruction: Value) -> bool {
        let Some(callee) = instruction.callee() else {
            return self.at_barriers && instruction.opcode() == "fence";
        };
        match (callee.as_global(), instruction.assembly_text()) {
            (Some(function), _) if function.is_function() => self.functions.contains(&function),
            (_, Some(text)) => {
                let text = String::from_utf8_lossy(&text);
                EXITING_OPCODES.iter().any(|opcode| text.contains(opcode))
                    || self.synchronises(&text)
            }
            _ => true,
        }
    }
}
