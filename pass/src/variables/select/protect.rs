//! Keeping the optimiser's hands off a variable until it can be exposed.
//!
//! External linkage stops its deletion and `externally_initialized` stops the
//! folding of its loads. Neither hides it from the pass that made it.

use std::collections::HashMap;

use devshadow_formats::Name;

use crate::llvm::{Global, Linkage, Module};

/// Holds the name that a variable had when it was protected, in case its pass renames it.
const PROTECTED_AS: &str = "devshadow.protected";

struct Original {
    linkage: Linkage,
    externally_initialized: bool,
}

/// Keyed by name, because a pass resizes a variable by making another with its name and linkage.
#[derive(Default)]
pub struct Protection(HashMap<Name, Original>);

/// Whether the optimiser can neither delete nor fold it.
pub fn holds(variable: Global) -> bool {
    variable.is_externally_initialized() && !variable.linkage().is_discardable()
}

impl Protection {
    pub fn lists(&self, name: &Name) -> bool {
        self.0.contains_key(name)
    }

    /// The linkage that the variable's pass gave it.
    pub fn linkage(&self, variable: Global) -> Linkage {
        self.0.get(&variable.name()).map_or(variable.linkage(), |original| original.linkage)
    }

    pub fn protect(&mut self, variable: Global, name: Name) {
        self.restore(variable, &name);
        let original = Original {
            linkage: variable.linkage(),
            externally_initialized: variable.is_externally_initialized(),
        };
        if original.linkage.is_discardable() {
            variable.set_linkage(Linkage::External);
            variable.set_metadata(PROTECTED_AS, &[name.as_bytes()]);
        }
        variable.set_externally_initialized(true).exempt_from_sanitizers();
        self.0.insert(name, original);
    }

    /// Puts every variable back as its pass left it.
    pub fn lift(&mut self, module: Module) {
        if !self.0.is_empty() {
            for variable in module.variables() {
                self.restore(variable, &variable.name());
            }
            self.0.clear();
        }
    }

    fn restore(&self, variable: Global, name: &Name) {
        let earlier_name = variable.metadata(PROTECTED_AS).into_iter().flatten().flatten().next();
        let Some(original) = self.0.get(earlier_name.as_ref().unwrap_or(name)) else {
            return;
        };
        variable.erase_metadata(PROTECTED_AS);
        variable.set_externally_initialized(original.externally_initialized);
        // Any linkage but the one we set is the pass's later choice.
        if variable.linkage() == Linkage::External
            && !variable.is_declaration()
            && original.linkage.is_discardable()
        {
            variable.set_linkage(original.linkage);
        }
    }
}
