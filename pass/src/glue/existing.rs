//! The variables that clang itself registers.

use std::collections::HashMap;

use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use super::entries::Entry;
use crate::ir::names;
use crate::ir::target::Dialect;
use crate::llvm::{Module, Value};

#[derive(Clone, Copy)]
pub enum Registration {
    /// A call whose second argument is the shadow, and whose third and fourth are the name.
    Call(Value),
    Entry(Entry),
}

/// By the variable's name, without clang's CUID suffix.
pub fn all(module: Module) -> HashMap<Name, Registration> {
    let registrars = [Language::Cuda, Language::Hip].into_iter().flat_map(|language| {
        ["RegisterVar", "RegisterSurface", "RegisterTexture"]
            .map(|name| Dialect::of(language).internal(name))
    });
    let calls =
        registrars.filter_map(|name| module.function(name)).flat_map(|function| function.calls());
    let entries = Entry::all(module).into_iter().filter(|entry| !entry.is_kernel());
    let registrations = calls.map(Registration::Call).chain(entries.map(Registration::Entry));
    let keyed = registrations.filter_map(|registration| {
        let symbol = registration.symbol()?;
        let base = names::split_static(&symbol).map(|(base, _)| base);
        Some((base.unwrap_or(symbol), registration))
    });
    keyed.collect()
}

pub fn remove(module: Module, registrations: impl Iterator<Item = Registration>) {
    let mut entries = Vec::new();
    for registration in registrations {
        match registration {
            Registration::Call(call) => call.erase_instruction(),
            Registration::Entry(entry) => entries.push(entry),
        }
    }
    Entry::remove_all(module, &entries);
}

impl Registration {
    pub fn symbol(self) -> Option<Name> {
        match self {
            Self::Call(call) => call.operands().get(3)?.pointed_text(),
            Self::Entry(entry) => entry.symbol(),
        }
    }

    pub fn shadow(self) -> Value {
        match self {
            Self::Call(call) => call.operands()[1],
            Self::Entry(entry) => entry.address(),
        }
    }

    pub fn rename(self, module: Module, symbol: &str) {
        if self.symbol() == Some(symbol.into()) {
            return;
        }
        let text = module.c_string(symbol);
        match self {
            Self::Call(call) => [2, 3].into_iter().for_each(|index| call.set_operand(index, text)),
            Self::Entry(entry) => entry.set_symbol(text),
        }
    }
}
