//! Managed variables on the host. The runtime allocates one, so each use asks for its address.
//!
//! Uses become calls before the optimiser runs. The function that they call is
//! declared like `__errno_location`, so calls are merged and hoisted but never
//! made early. It gets its body last, in the unit that defines the variable.

use devshadow_common::diagnostic::Result;
use devshadow_formats::Name;
use devshadow_formats::manifest::{Kind, Language, Scope, Variable};

use super::{bind, pinned};
use crate::ir::redirect::redirect;
use crate::ir::template::Template;
use crate::ir::{names, special_arrays};
use crate::llvm::{Builder, Global, Linkage, Module, Value, Visibility};
use crate::variables::glue::existing;

const PURE: [&str; 2] = ["memory", "willreturn"];

pub struct Parts {
    /// The pointer that the runtime sets.
    pub slot: Global,
    /// HIP copies the first value from here. CUDA has it in the image.
    pub initial: Option<Global>,
}

fn accessor_name(name: &Name) -> String {
    format!("__devshadow_address_of.{}", names::legal(name, Language::Hip))
}

fn accessor(module: Module, name: &Name) -> Global {
    module.declare_function(accessor_name(name), module.ptr().function(&[]))
}

pub fn is_accessed(module: Module, variable: &Variable) -> bool {
    module.function(accessor_name(&variable.name)).is_some()
}

/// Each global goes, so that no access can reach a dead shadow: another file
/// that takes it for a plain variable fails to link.
pub fn redirect_all(module: Module, globals: &[(Global, Option<&Variable>)]) -> Result<()> {
    if globals.is_empty() {
        return Ok(());
    }
    let going: Vec<_> = globals.iter().map(|(global, _)| *global).collect();
    special_arrays::release(module, &going);
    special_arrays::substitute_externals(module, going.iter().map(|&old| (old, module.null())));
    let mut by_clang = existing::all(module);
    existing::remove(module, going.iter().filter_map(|global| by_clang.remove(&global.name())));
    for &(global, variable) in globals {
        let name = global.name();
        let accessor = accessor(module, &name).set_visibility(Visibility::Hidden);
        accessor.set_attributes(&PURE, true).set_attributes(&["nounwind"], true);
        let address = |user| Builder::before(user).call(accessor, &[]);
        // HIP's own `extern __managed__ T x` declares a pointer `x` beside `x.managed`.
        let hip_value =
            module.variable(name.managed_value()).filter(|value| value.is_declaration());
        if let Some(variable) = variable {
            bind::check_size(hip_value.unwrap_or(global), variable)?;
        }
        if hip_value.is_some() {
            for load in global.users().into_iter().filter(|user| user.opcode() == "load") {
                load.replace_uses_with(address(load));
                load.erase_instruction();
            }
        }
        redirect(global, &name, Kind::Managed, address)?;
        global.erase();
    }
    Ok(())
}

/// `shadow` is registered for the same symbol, and serves to make CUDA load the image.
pub fn define(
    module: Module,
    variable: &Variable,
    language: Language,
    shadow: Value,
    relocatable: bool,
) -> Parts {
    let is_shared = relocatable && variable.scope == Scope::Image;
    let slot =
        module.internal_variable(format!("__devshadow_slot.{}", variable.symbol), module.null());
    slot.set_alignment(8).set_externally_initialized(true);
    let accessor = accessor(module, &variable.name).set_attributes(&PURE, false);
    if is_shared {
        slot.share_within_binary();
        accessor.share_within_binary();
    } else {
        accessor.set_visibility(Visibility::Default).set_linkage(Linkage::Internal);
    }

    let (lookup, initial) = match language {
        Language::Cuda => (Template(include_str!("cuda_managed_address.ll")), None),
        Language::Hip => {
            let initial = module.internal_variable(
                variable.name.managed_value(),
                pinned::first_value(module, variable),
            );
            (
                Template(include_str!("hip_managed_address.ll")),
                Some(initial.set_alignment(variable.align)),
            )
        }
    };
    const COMPLAINT: &str = "__devshadow_managed_complaint";
    let complaint = module.get(COMPLAINT).unwrap_or_else(|| {
        module.private_constant(
            COMPLAINT,
            module.bytes(b"devshadow: cannot allocate managed variable `%s`: %s\n\0"),
        )
    });
    let arguments = [*slot, shadow, *complaint, module.c_string(variable.name.readable())];
    let lookup = lookup.instantiate(module, &[]);
    let body = Builder::starting(accessor);
    body.ret(Some(body.call(lookup, &arguments)));
    Parts { slot, initial }
}
