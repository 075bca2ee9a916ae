//! Variables that arrive with a device library, already in their final form.
//!
//! If devshadow compiled the library, it brings a manifest of its own. If clang did, HIP's
//! `__managed__` is already a pointer and a value. No host code belongs to a library, so this
//! unit takes these variables for its own.

use devshadow_common::diagnostic::Result;
use devshadow_formats::Name;
use devshadow_formats::manifest::Manifest;
use devshadow_formats::manifest::{Kind, Language, Scope, Variable};

use super::gather;
use super::rename::rename;
use super::{Described, indirect, variable};
use crate::ir::special_arrays;
use crate::ir::target::make_visible;
use crate::llvm::{Global, Module};
use crate::variables::select::choose::Choice;
use crate::variables::select::origin::{self, Definition, Origin};

/// Removes a library's manifest from the module, and returns the variables that came with it.
pub fn from_manifest(record: Global, mut library: Manifest) -> Vec<Described> {
    let module = record.module();
    let table = library.gather.as_ref().and_then(|name| module.variable(gather::table_name(name)));
    let gather = library.gather.and_then(|name| module.function(name));
    special_arrays::erase(module, &Vec::from_iter(gather.into_iter().chain([record])));
    table.into_iter().for_each(Global::erase);
    let is_here =
        |variable: &Variable| !variable.maybe_source && module.variable(&variable.symbol).is_some();
    let described = |variable: Variable| (library.annotations.remove(&variable.symbol), variable);
    library.variables.into_iter().filter(is_here).map(described).collect()
}

/// Describes the pair that this definition is the value of, if it is a library's.
pub fn hip_managed(definition: &Definition) -> Option<Variable> {
    let &Definition { variable: value, ref name, origin } = definition;
    let pointer = name.managed_pointer().filter(|_| origin == Origin::Pass)?;
    origin::is_half_of_hip_managed(value, name).then(|| {
        let choice = Choice { kind: Kind::Managed, ..Choice::plain(value) };
        let described = variable::describe(&choice, Language::Hip, "");
        Variable { symbol: pointer.to_string(), name: pointer, ..described }
    })
}

/// Gives an adopted variable this unit's CUID where it needs one, and makes it visible again:
/// `-mlink-builtin-bitcode` makes all that it links internal. Returns the globals that must be kept alive.
pub fn settle(
    module: Module,
    variable: &mut Variable,
    language: Language,
    cuid: &str,
) -> Result<Vec<Global>> {
    let half = |symbol: &str| Name::from(symbol).managed_value().to_string();
    let global = module.variable(&variable.symbol).expect("only what is here is adopted");
    let value = module.variable(half(&variable.symbol));
    if variable.scope == Scope::Unit || global.linkage().is_local() {
        let plain = variable::unit_symbol(&variable.name, language, cuid);
        (variable.symbol, variable.scope) = (indirect::symbol(plain, variable.kind), Scope::Unit);
    }
    // The library alone may not use what this unit's code does.
    variable.unused = false;
    let mut kept = Vec::new();
    for (global, symbol) in
        [(Some(global), variable.symbol.clone()), (value, half(&variable.symbol))]
    {
        let Some(global) = global else { continue };
        rename(global, &symbol)?;
        variable::settle_linkage(global);
        make_visible(global, language);
        kept.push(global);
    }
    Ok(kept)
}
