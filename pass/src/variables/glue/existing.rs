//! The variables that clang itself registers.

use std::collections::HashMap;

use devshadow_formats::Name;
use devshadow_formats::host::OffloadEntry;
use devshadow_formats::manifest::Language;

use super::entries::Entry;
use crate::ir::names;
use crate::ir::target::Dialect;
use crate::llvm::{Global, Module, Value};

/// Every place that registers one variable. Clang can register a template's instance twice.
pub struct Registration(Vec<Site>);

#[derive(Clone, Copy)]
enum Site {
    /// A call whose second argument is the shadow, and whose third and fourth are the name.
    Call(Value),
    Entry(Entry),
}

/// By the variable's name, without clang's CUID suffix.
pub fn all(module: Module) -> HashMap<Name, Registration> {
    let calls = ["RegisterVar", "RegisterSurface", "RegisterTexture"].into_iter();
    let calls = calls.flat_map(|name| calls_to(module, name));
    let entries = Entry::all(module).into_iter().filter(|entry| !entry.is_kernel());
    let mut all = HashMap::new();
    for site in calls.map(Site::Call).chain(entries.map(Site::Entry)) {
        let Some(symbol) = site.symbol() else { continue };
        let base = names::split_static(&symbol).map(|(base, _)| base);
        all.entry(base.unwrap_or(symbol)).or_insert(Registration(Vec::new())).0.push(site);
    }
    all
}

fn calls_to(module: Module, name: &str) -> impl Iterator<Item = Value> {
    let names = [Language::Cuda, Language::Hip].map(|it| Dialect::of(it).internal(name));
    names.into_iter().filter_map(move |name| module.function(name)).flat_map(Global::calls)
}

/// The name and size of each plain variable that clang registers with a call.
pub fn registered_by_call(module: Module) -> Vec<OffloadEntry> {
    let describe = |call: Value| {
        let size = call.operands().get(5)?.as_integer()?;
        Some(OffloadEntry { name: Site::Call(call).symbol()?, size })
    };
    calls_to(module, "RegisterVar").filter_map(describe).collect()
}

pub fn remove(module: Module, registrations: impl Iterator<Item = Registration>) {
    let mut entries = Vec::new();
    for site in registrations.flat_map(|registration| registration.0) {
        match site {
            Site::Call(call) => call.erase_instruction(),
            Site::Entry(entry) => entries.push(entry),
        }
    }
    Entry::remove_all(module, &entries);
}

impl Registration {
    pub fn shadow(&self) -> Value {
        match self.0[0] {
            Site::Call(call) => call.operands()[1],
            Site::Entry(entry) => entry.address(),
        }
    }

    pub fn rename(&self, module: Module, symbol: &str) {
        for &site in self.0.iter().filter(|site| site.symbol() != Some(symbol.into())) {
            let text = module.c_string(symbol);
            match site {
                Site::Call(call) => {
                    [2, 3].into_iter().for_each(|index| call.set_operand(index, text))
                }
                Site::Entry(entry) => entry.set_symbol(text),
            }
        }
    }
}

impl Site {
    fn symbol(self) -> Option<Name> {
        match self {
            Self::Call(call) => call.operands().get(3)?.pointed_text(),
            Self::Entry(entry) => entry.symbol(),
        }
    }
}
