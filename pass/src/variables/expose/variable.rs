//! Giving one variable what clang gives a source variable that the host uses.

use std::collections::HashSet;

use devshadow_common::diagnostic::Result;
use devshadow_formats::Name;
use devshadow_formats::manifest::{Initial, Language, Scope, Variable};

use super::rename::rename;
use super::{element, indirect, ptx};
use crate::ir::names;
use crate::ir::target::{CONSTANT_SPACE, Dialect, GENERIC_SPACE, GLOBAL_SPACE, make_visible};
use crate::llvm::{Global, Linkage, Value, version};
use crate::variables::select::choose::Choice;
use crate::variables::select::origin::Origin;

/// The variable's entry in the manifest. Changes nothing.
pub fn describe(choice: &Choice, language: Language, cuid: &str) -> Variable {
    let (global, kind) = (choice.variable, choice.kind);
    let own_name = global.name();
    let legal = names::legal(&own_name, language);
    let (name, symbol, scope) = match names::split_static(&own_name) {
        _ if global.linkage().is_local() => {
            let symbol = unit_symbol(&own_name, language, cuid);
            (own_name, symbol, Scope::Unit)
        }
        Some((name, _)) if choice.origin != Origin::Pass => (name, legal, Scope::Unit),
        _ => (own_name, legal, Scope::Image),
    };
    let host_initializes = indirect::is_behind_pointer(kind, language);
    Variable {
        name,
        symbol: indirect::symbol(symbol, kind),
        size: global.size().expect("a definition has a size"),
        align: global.alignment(),
        kind,
        scope,
        element: element::of(global.module(), global.value_type()),
        constant: global.address_space() == CONSTANT_SPACE,
        unused: !is_used(global),
        maybe_source: choice.maybe_source,
        counter: choice.is_counter,
        initial: if host_initializes { initial(global) } else { Initial::Zero },
    }
}

/// The name in the image of a variable that each unit has its own copy of.
pub fn unit_symbol(name: &Name, language: Language, cuid: &str) -> String {
    format!("{}{}{cuid}", names::legal(name, language), Dialect::of(language).static_infix)
}

fn is_used(variable: Global) -> bool {
    let (mut pending, mut seen) = (variable.users(), HashSet::new());
    while let Some(user) = pending.pop() {
        match user.as_global() {
            Some(global) if global.name_starts_with("llvm.") => {}
            None if !user.is_instruction() => {
                pending.extend(user.users().into_iter().filter(|&next| seen.insert(next)))
            }
            _ => return true,
        }
    }
    false
}

fn initial(variable: Global) -> Initial {
    match variable.initializer().filter(|value| !value.is_zero() && !value.is_undef()) {
        None => Initial::Zero,
        Some(value) => {
            variable.module().constant_bytes(value).map_or(Initial::Addresses, Initial::Bytes)
        }
    }
}

/// Makes the module match the manifest. Returns the globals that must be kept alive.
pub fn apply(choice: &Choice, variable: &Variable, language: Language) -> Result<Vec<Global>> {
    let mut global = choice.variable;
    let contents = storable_contents(global, language);
    if contents.is_some() || global.address_space() == GENERIC_SPACE {
        let space = if variable.constant { CONSTANT_SPACE } else { GLOBAL_SPACE };
        global =
            global.rebuild(contents.or(global.initializer()).expect("it is a definition"), space);
    }
    rename(global, &variable.symbol)?;
    settle_linkage(global);
    make_visible(global, language);
    global.set_alignment(variable.align).make_address_matter();
    global.set_externally_initialized(true).exempt_from_sanitizers();
    global.set_constant(variable.constant && version::CONSTANT_MEMORY_IS_CONSTANT);
    indirect::lower_definition(global, variable, language)
}

/// Other contents for a variable that the target cannot store as it is.
fn storable_contents(global: Global, language: Language) -> Option<Value> {
    if global.size() == Some(0) {
        return Some(global.module().int(8).array(1).zero());
    }
    (language == Language::Cuda).then(|| ptx::as_bytes_if_needed(global))?
}

pub fn settle_linkage(global: Global) {
    // The linker could discard another symbol's comdat, and this variable with it.
    let in_foreign_comdat = global.comdat().is_some_and(|comdat| comdat != global.name());
    let linkage = match global.linkage() {
        local if local.is_local() => Linkage::External,
        Linkage::Common => Linkage::Weak,
        Linkage::External if in_foreign_comdat => Linkage::WeakOdr,
        other => other,
    };
    if in_foreign_comdat {
        global.leave_comdat();
    }
    global.set_linkage(linkage);
}
