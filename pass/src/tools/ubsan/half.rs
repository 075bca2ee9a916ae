//! Operands of `_Float16` and `__bf16`, on which UBSan's runtime dies. It is given a `float` instead.

use std::collections::HashSet;

use devshadow_formats::ubsan::HANDLER_PREFIX;

use crate::ir::template::Template;
use crate::llvm::{Builder, Global, Module};

/// Those that take floating-point operands. The second field of the record describes their type.
const HANDLERS: [&str; 2] = ["float_cast_overflow", "divrem_overflow"];
const FLOATING_POINT: u64 = 1;

pub fn widen(module: Module) {
    let names = HANDLERS
        .iter()
        .flat_map(|it| ["", "_abort"].map(|end| format!("{HANDLER_PREFIX}{it}{end}")));
    let (mut types, mut converters) = (Vec::new(), HashSet::new());
    for call in names.filter_map(|name| module.function(name)).flat_map(Global::calls) {
        let operands = call.operands();
        let Some((ty, is_brain)) = operands[0].without_casts().as_global().and_then(half_type)
        else {
            continue;
        };
        let ir_type = if is_brain { "bfloat" } else { "half" };
        let convert = Template(include_str!("half.ll")).instantiate(module, &[("type", ir_type)]);
        for (index, &narrow) in operands[..operands.len() - 1].iter().enumerate().skip(1) {
            let wide = Builder::before(call).call(convert, &[narrow]);
            call.set_operand(index, wide);
            wide.inline();
        }
        converters.insert(convert);
        types.extend((!types.contains(&ty)).then_some(ty));
    }
    converters.into_iter().for_each(Global::erase);
    for ty in types {
        let mut fields = ty.initializer().expect("`half_type` has read it").operands();
        fields[1] = fields[1].ty().constant(32);
        ty.set_initializer(module.structure(&fields));
    }
}

/// The description of the record's type if that has 16 bits, and whether it is `__bf16`.
fn half_type(record: Global) -> Option<(Global, bool)> {
    let ty = record.initializer()?.element(1)?.without_casts().as_global()?;
    let [kind, bits, name] = ty.initializer()?.operands()[..] else { return None };
    let is_brain = String::from_utf8_lossy(&name.as_bytes()?).contains("__bf16");
    (kind.as_integer()? == FLOATING_POINT && bits.as_integer()? == 16).then_some((ty, is_brain))
}
