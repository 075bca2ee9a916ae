//! The instructions that no add may be moved across: sums in registers are written out before each.
//!
//! A call that may end the thread, or cannot return, is always one. A trap is not: after it, nothing on the device
//! can be read.

use std::collections::HashSet;

use crate::ir::calls;
use crate::llvm::{Global, Module, Value};

const EXITING_INTRINSICS: [&str; 2] = ["llvm.nvvm.exit", "llvm.amdgcn.endpgm"];
const EXITING_OPCODES: [&str; 2] = ["exit", "s_endpgm"];

/// Functions defined elsewhere that are known to return or trap.
const HARMLESS_PREFIXES: [&str; 8] =
    ["llvm.", "__devshadow_", "__nv_", "__ocml_", "__ockl_", "__assertfail", "vprintf", "cuda"];
const HARMLESS_NAMES: [&str; 2] = ["malloc", "free"];

pub struct Stops {
    /// The functions that hold a stop, or may.
    functions: HashSet<Global>,
}

impl Stops {
    pub fn of(module: Module) -> Self {
        let mut stops = Self { functions: HashSet::new() };
        let stops_itself = |function: &Global| match function.is_declaration() {
            true => is_stopping_name(&function.name().to_string()),
            false => {
                function.instructions().any(|instruction| stops.contains(instruction))
                    || function.blocks().iter().all(|block| block.terminator().opcode() != "ret")
            }
        };
        stops.functions = calls::with_callers(module.functions().into_iter().filter(stops_itself));
        stops
    }

    /// Whether a thread may end in `function`, or in one that it calls.
    pub fn are_in(&self, function: Global) -> bool {
        self.functions.contains(&function)
    }

    pub fn contains(&self, instruction: Value) -> bool {
        let Some(callee) = instruction.callee() else { return false };
        match (callee.as_global(), instruction.assembly_text()) {
            (Some(function), _) if function.is_function() => self.are_in(function),
            (_, Some(text)) => {
                let text = String::from_utf8_lossy(&text);
                EXITING_OPCODES.iter().any(|opcode| text.contains(opcode))
            }
            _ => true,
        }
    }
}

/// Whether the instruction ends an NVIDIA thread, whatever its registers hold.
pub fn is_exit(instruction: Value) -> bool {
    instruction.assembly_text().is_some_and(|text| text.trim_ascii() == b"exit;")
        || instruction
            .callee()
            .and_then(Value::as_global)
            .is_some_and(|it| it.has_name(EXITING_INTRINSICS[0]))
}

fn is_stopping_name(name: &str) -> bool {
    let is_harmless = HARMLESS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || HARMLESS_NAMES.contains(&name);
    !is_harmless || EXITING_INTRINSICS.contains(&name)
}
