//! Pinned variables on the host, where their only storage is.

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::manifest::{Initial, Scope, Variable};

use super::bind;
use crate::job::Context;
use crate::llvm::{Global, Module, Value, Visibility};

/// The device writes them, so the optimiser must not trust what it sees of the host's stores.
pub fn protect(definitions: &[Global]) {
    for definition in definitions {
        definition.set_externally_initialized(true).set_constant(false).exempt_from_sanitizers();
        definition.make_address_matter();
    }
}

pub fn storage(cx: &Context, variable: &Variable, relocatable: bool) -> Result<Global> {
    let module = cx.module;
    let namesake = bind::namesake(module, variable)?;
    if let Some(global) = namesake {
        bind::check_size(global, variable)?;
    }
    let definition = namesake.filter(|global| !global.is_declaration());
    // Clang's shadow of a `__device__` variable has no value of its own.
    let has_value = definition.and_then(Global::initializer).is_some_and(|value| !value.is_undef());
    if !has_value && variable.initial == Initial::Addresses {
        fail!("pinned variable `{}` is initialised with a device address, which the host cannot know", variable.name.readable(); "assign the address at run time");
    }
    let Some(mut definition) = definition else {
        let is_shared = relocatable && variable.scope == Scope::Image;
        let storage = bind::define(
            cx,
            variable,
            "pinned",
            first_value(module, variable),
            namesake,
            is_shared,
        );
        return Ok(storage.set_externally_initialized(true));
    };
    if !has_value {
        definition = definition.rebuild(first_value(module, variable), 0);
    }
    if !definition.is_dso_local() {
        definition.set_visibility(Visibility::Protected);
    }
    Ok(definition.set_alignment(definition.alignment().max(variable.align)))
}

/// The device's initialiser, as the manifest has it.
pub fn first_value(module: Module, variable: &Variable) -> Value {
    match &variable.initial {
        Initial::Bytes(bytes) if !bytes.is_empty() => module.bytes(bytes),
        _ => module.int(8).array(variable.size.max(1)).zero(),
    }
}
