//! A check while it is optimised: `void (i1 suspect, i1 failed, i32 site, iN operands…)`.

use std::collections::HashSet;

use crate::llvm::Comparison::LLVMIntEQ;
use crate::llvm::{Builder, Global, Module, Value};

const PREFIX: &str = "__devshadow_check";

/// It may not return, so nothing that could fault moves in front of it. `nomerge` keeps the site constant.
const ATTRIBUTES: &str = r#"nocallback nofree nomerge nosync nounwind memory(inaccessiblemem: readwrite) "call-inline-cost"="0""#;

pub struct Check {
    pub call: Value,
    /// Holds whenever `failed` does, and may be cheaper.
    pub suspect: Value,
    pub failed: Value,
    pub site: usize,
    /// Integers of up to 64 bits.
    pub operands: Vec<Value>,
}

impl Check {
    pub fn add_before(
        place: Value,
        [suspect, failed]: [Value; 2],
        site: usize,
        operands: &[Value],
    ) {
        let module = place.block().function().module();
        let arguments = [&[suspect, failed, module.i32(site as u64)], operands].concat();
        let types = Vec::from_iter(arguments.iter().map(|it| format!("i{}", it.ty().bits())));
        let name = format!("{PREFIX}_{}", types[3..].concat());
        let declaration = || format!("declare void @{name}({}) {ATTRIBUTES}", types.join(", "));
        let placeholder = module
            .function(&name)
            .unwrap_or_else(|| module.link_declaration(&name, &declaration()));
        Builder::before(place).call(placeholder, &arguments);
    }

    pub fn of(call: Value) -> Option<Self> {
        call.callee().filter(|callee| callee.name_starts_with(PREFIX))?;
        let [suspect, failed, site, ref operands @ .., _] = call.operands()[..] else {
            return None;
        };
        let site = site.as_integer().expect("`nomerge` keeps it constant") as usize;
        Some(Self { call, suspect, failed, site, operands: operands.to_vec() })
    }

    /// A condition is poison only after an earlier check has failed.
    pub fn cannot_fail(&self) -> bool {
        [self.suspect, self.failed].iter().any(|it| it.is_zero() || it.is_undef())
    }
}

pub fn declarations(module: Module) -> Vec<Global> {
    module.functions().into_iter().filter(|it| it.name_starts_with(PREFIX)).collect()
}

/// The conditions that `suspects` are the `or` of, less those that cannot hold.
pub fn parts(suspects: impl DoubleEndedIterator<Item = Value>) -> Vec<Value> {
    let (mut parts, mut seen, mut pending) =
        (Vec::new(), HashSet::new(), Vec::from_iter(suspects.rev()));
    while let Some(part) = pending.pop() {
        match part.operands()[..] {
            _ if !seen.insert(part) => {}
            [left, right] if part.opcode() == "or" => pending.extend([right, left]),
            // LLVM does not know this of shared memory.
            [pointer, null]
                if part.comparison() == Some(LLVMIntEQ)
                    && null.is_zero()
                    && pointer.has_known_object() => {}
            _ => parts.push(part),
        }
    }
    parts
}
