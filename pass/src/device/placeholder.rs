//! A call that stands for instrumentation while the optimiser runs.
//!
//! The real code would stop inlining and unrolling, or be taken apart by them. A placeholder costs
//! the inliner nothing and touches no memory that the program can see. It is never merged with
//! another, so its constant arguments stay constant.

use crate::ir::names;
use crate::llvm::{Builder, Global, Module, Type, Value};

#[derive(Clone, Copy)]
pub struct Placeholder {
    /// The start of each declaration's name. There is one declaration for each signature.
    pub prefix: &'static str,
    pub effect: Effect,
}

/// What the optimiser must assume of a call.
#[derive(Clone, Copy)]
pub enum Effect {
    /// It only computes its result, and may be moved or deleted.
    None,
    /// It must run exactly as often as written.
    Counts,
    /// The same, and it may not return. So nothing that could fault moves in front of it.
    MayStop,
}

impl Placeholder {
    pub fn insert(self, at: &Builder, result: Type, arguments: &[Value]) -> Value {
        let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
        let (module, ty) = (at.module(), result.function(&types));
        let name = format!("{}.{:x}", self.prefix, names::hash(ty.to_string()));
        let declare = || {
            let (pointers, attributes) = match self.effect {
                Effect::None => (" nocapture readnone", "speculatable willreturn memory(none)"),
                Effect::Counts => ("", "nomerge willreturn memory(inaccessiblemem: readwrite)"),
                Effect::MayStop => ("", "nomerge memory(inaccessiblemem: readwrite)"),
            };
            let parameter = |ty: &Type| match ty.to_string() {
                pointer if pointer.starts_with("ptr") => pointer + pointers,
                other => other,
            };
            let parameters = Vec::from_iter(types.iter().map(parameter)).join(", ");
            let text = format!(
                r#"declare {result} @{name}({parameters}) nocallback nofree nosync nounwind {attributes} "call-inline-cost"="0""#
            );
            module.link_declaration(&name, &text)
        };
        at.call(module.function(&name).unwrap_or_else(declare), arguments)
    }

    pub fn is_called_by(self, instruction: Value) -> bool {
        instruction.callee().is_some_and(|callee| self.is(callee))
    }

    /// Its arguments, if `instruction` is a call of this placeholder.
    pub fn arguments(self, instruction: Value) -> Option<Vec<Value>> {
        let mut operands = self.is_called_by(instruction).then(|| instruction.operands())?;
        operands.pop();
        Some(operands)
    }

    pub fn calls(self, module: Module) -> Vec<Value> {
        self.declarations(module).flat_map(Global::calls).collect()
    }

    /// Must come after every call has been replaced.
    pub fn erase_declarations(self, module: Module) {
        self.declarations(module).for_each(Global::erase);
    }

    fn is(self, function: Value) -> bool {
        function.name_starts_with(self.prefix)
    }

    fn declarations(self, module: Module) -> impl Iterator<Item = Global> {
        module.functions().into_iter().filter(move |function| self.is(**function))
    }
}
