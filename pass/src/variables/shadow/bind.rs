//! Finding or making a variable's shadow: the host address that stands for it in symbol copies.

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::reserved::{host_name, is_compilers_name};
use devshadow_formats::manifest::{Kind, Scope, Variable};

use super::own;
use super::uses::Uses;
use crate::ir::markers::Marker;
use crate::job::Context;
use crate::llvm::{Global, Linkage, Module, Shape, Value, Visibility};

/// Nothing if no host code can name the variable, so that any address will do.
pub fn shadow(cx: &mut Context, variable: &Variable, relocatable: bool) -> Result<Option<Value>> {
    let module = cx.module;
    let (mut declaration, mut is_in_doubt) = (None, false);
    if let Some(global) = namesake(module, variable)? {
        let uses = Uses::of(*global);
        if let Some(reason) = unfit(global, variable, &uses) {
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
            is_in_doubt =
                uses.escapes && !uses.reaches_symbol_call && Marker::of(global)?.is_none();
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
    let Some(declaration) = declaration.filter(|_| is_in_doubt) else {
        return Ok(Some(*define(cx, variable, "shadow", ty.undef(), declaration, is_shared)));
    };
    cx.report.warn(
        format!("the host hands `{}` to code that devshadow cannot see, so it may be the program's own variable and not the device's", variable.name.readable()),
        "if it is the device's, declare it with DEVSHADOW_SHADOW; if not, with DEVSHADOW_IGNORE, or rename one",
    );
    declaration.set_name("");
    let shadow = define(cx, variable, "shadow", ty.undef(), None, is_shared);
    own::prefer_the_programs(declaration, &variable.name, shadow)?;
    Ok(Some(*shadow))
}

/// The host's variable of the same name, unless it is marked to be ignored.
pub fn namesake(module: Module, variable: &Variable) -> Result<Option<Global>> {
    match module.variable(&variable.name) {
        // One of LLVM's passes has made its variable on both sides.
        Some(global) if is_compilers_name(&variable.name) && global.linkage().is_local() => {
            Ok(None)
        }
        Some(global) if Marker::of(global)? != Some(Marker::Ignore) => Ok(Some(global)),
        _ => Ok(None),
    }
}

/// Defines the host's side of a variable, in place of its `declaration` if there is one.
///
/// `is_shared` means one definition for all files of the program. It gets a name of our own, and
/// the variable's name as a weak alias. If another file defines that name, that file's variable
/// keeps it, and is not registered by mistake.
pub fn define(
    cx: &Context,
    variable: &Variable,
    role: &str,
    value: Value,
    declaration: Option<Global>,
    is_shared: bool,
) -> Global {
    let module = cx.module;
    let global = module.internal_variable(host_name(role, variable), value);
    let declared_alignment =
        declaration.filter(|global| global.size().is_some()).map_or(1, Global::alignment);
    global.set_alignment(variable.align.max(declared_alignment)).exempt_from_sanitizers();
    if let Some(declaration) = declaration {
        declaration.replace_with(*global);
    }
    let name = &variable.name;
    let can_have_name = module.get(name).is_none() && own::can_be_named(name);
    if is_shared {
        global.share_within_binary();
        if can_have_name && !cx.options.no_alias.match_any(&[name.to_string()]) {
            module
                .add_alias(name, global)
                .set_linkage(Linkage::Weak)
                .set_visibility(Visibility::Hidden);
        }
    } else if can_have_name && declaration.is_some() && variable.kind == Kind::Device {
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

fn warn_if_unused(cx: &mut Context, variable: &Variable, relocatable: bool) {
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
fn unfit(global: Global, variable: &Variable, uses: &Uses) -> Option<String> {
    if global.is_thread_local() {
        return Some("is thread-local".into());
    }
    if uses.is_accessed {
        return Some("is read or written by host code".into());
    }
    let size = global.size().filter(|&size| size != variable.size && !global.is_declaration())?;
    Some(format!("is defined with {size} bytes, not {}", variable.size))
}
