//! Finding or making a variable's shadow: the host address that stands for it in symbol copies.

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::manifest::{Scope, Variable};

use crate::invocation::Context;
use crate::ir::markers::Marker;
use crate::ir::names;
use crate::llvm::{Global, Linkage, Module, Shape, Value, Visibility, c_library_defines};

/// Nothing if no host code can name the variable, so that any address will do.
pub fn shadow(cx: &mut Context, variable: &Variable, relocatable: bool) -> Result<Option<Value>> {
    let module = cx.module;
    let mut declaration = None;
    if let Some(global) = namesake(module, variable)? {
        if let Some(reason) = unfit(global, variable) {
            cx.report.warn(
                format!("the host's `{}` {reason}, so it stays apart from the device variable of that name", variable.name.readable()),
                "to share one variable make it `managed`; if they are unrelated, rename one or `exclude` the device's",
            );
        } else {
            warn_if_unused(cx, variable, relocatable);
            if !global.is_declaration() {
                return Ok(Some(adopt(global)));
            }
            check_size(global, variable)?;
            declaration = Some(global);
        }
    }
    let is_shared = relocatable && variable.scope == Scope::Image;
    if declaration.is_none() && !is_shared {
        return Ok(None);
    }
    let ty = declaration
        .filter(|global| global.size() == Some(variable.image_size()))
        .map(Global::value_type);
    let ty = ty.unwrap_or_else(|| module.int(8).array(variable.image_size()));
    Ok(Some(*define(module, variable, "shadow", ty.undef(), declaration, is_shared)))
}

/// The host's variable of the same name, unless it is marked to be ignored.
pub fn namesake(module: Module, variable: &Variable) -> Result<Option<Global>> {
    match module.variable(&variable.name) {
        Some(global) if Marker::of(global)? != Some(Marker::Ignore) => Ok(Some(global)),
        _ => Ok(None),
    }
}

/// Defines the host's side of a variable, in place of its `declaration` if there is one.
///
/// A shared one has a name of our own, with the variable's as a weak alias. If
/// another file defines that name, it keeps it, and is not registered by mistake.
pub fn define(
    module: Module,
    variable: &Variable,
    role: &str,
    value: Value,
    declaration: Option<Global>,
    is_shared: bool,
) -> Global {
    let global = module.internal_variable(format!("__devshadow_{role}.{}", variable.symbol), value);
    let declared_alignment =
        declaration.filter(|global| global.size().is_some()).map_or(1, Global::alignment);
    global.set_alignment(variable.align.max(declared_alignment)).exempt_from_sanitizers();
    if let Some(declaration) = declaration {
        declaration.replace_with(*global);
    }
    let name = &variable.name;
    // Even an internal `clock` would capture the backend's own calls to the C library.
    let can_have_name = module.get(name).is_none()
        && names::is_legal_in_elf(name)
        && !c_library_defines(name.as_bytes());
    if is_shared {
        global.share_within_binary();
        if can_have_name {
            module
                .add_alias(name, global)
                .set_linkage(Linkage::Weak)
                .set_visibility(Visibility::Hidden);
        }
    } else if can_have_name && declaration.is_some() {
        global.set_name(name);
    }
    global
}

/// `T name[]` and incomplete types match any size.
pub fn check_size(global: Global, variable: &Variable) -> Result<()> {
    let is_open =
        global.is_declaration() && matches!(global.value_type().shape(), Shape::Array(_, 0));
    match global.size() {
        Some(size) if size != variable.size && !is_open => fail!(
            "the host declares `{}` with {size} bytes, but the device variable has {}", variable.name.readable(), variable.size;
            "declare it with the device variable's type, or as an array without a length: `T name[]`"
        ),
        _ => Ok(()),
    }
}

pub fn warn_if_unused(cx: &mut Context, variable: &Variable, relocatable: bool) {
    if variable.unused && !relocatable {
        cx.report.warn(
            format!("the host names `{}`, but no device code in this file uses it", variable.name.readable()),
            "without `-fgpu-rdc` each file has its own copy: read it in the file whose kernels use it, or build with `-fgpu-rdc`",
        );
    }
}

fn adopt(definition: Global) -> Value {
    // Two shared libraries with this definition would otherwise register one address.
    if !definition.is_dso_local() {
        definition.set_visibility(Visibility::Protected);
    }
    definition.make_address_matter();
    *definition
}

/// Why the host's variable cannot be the shadow.
fn unfit(global: Global, variable: &Variable) -> Option<String> {
    if global.is_thread_local() {
        return Some("is thread-local".into());
    }
    if is_accessed(*global) {
        return Some("is read or written by host code".into());
    }
    let size = global.size().filter(|&size| size != variable.size && !global.is_declaration())?;
    Some(format!("is defined with {size} bytes, not {}", variable.size))
}

fn is_accessed(address: Value) -> bool {
    let (mut pending, mut seen) = (vec![address], std::collections::HashSet::new());
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            let is_operand = |index: usize| user.operands().get(index) == Some(&pointer);
            let is_accessed = match user.opcode() {
                "load" => true,
                "store" => is_operand(1),
                "atomicrmw" | "cmpxchg" => is_operand(0),
                "call" | "invoke" => user.callee().is_some_and(is_memory_function),
                "getelementptr" | "addrspacecast" | "bitcast" | "select" | "phi" => {
                    pending.extend(seen.insert(user).then_some(user));
                    false
                }
                _ => false,
            };
            if is_accessed {
                return true;
            }
        }
    }
    false
}

fn is_memory_function(callee: Value) -> bool {
    const PREFIXES: [&str; 6] =
        ["llvm.mem", "llvm.masked.", "__atomic_", "__asan_mem", "__tsan_", "__msan_mem"];
    let name = callee.name();
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || ["memcpy", "memmove", "memset", "memcmp", "bcmp"]
            .map(str::as_bytes)
            .contains(&name.as_bytes())
}
