//! Keeping our own device functions out of other passes' sight.
//!
//! A library that devshadow has compiled brings its helpers along. A pass that instrumented one would
//! count our work as the program's, and a hook that appends would call itself for ever.

use super::special_arrays;
use crate::llvm::Module;

/// The code of the helpers that are declarations for now.
#[derive(Default)]
pub struct Hidden {
    bitcode: Vec<Vec<u8>>,
}

impl Hidden {
    /// Returns whether there was any helper to hide.
    pub fn hide(&mut self, module: Module) -> bool {
        let mut helpers = module.functions();
        helpers.retain(|it| it.name_starts_with("__devshadow_") && !it.is_declaration());
        helpers.retain(|it| !it.has_kernel_convention() && it.linkage().is_local());
        if helpers.is_empty() {
            return false;
        }
        // With their users gone, the optimiser would delete or fold these.
        let mut variables = module.definitions();
        variables.retain(|it| it.name_starts_with("__devshadow_") && !it.is_constant());
        variables.iter().for_each(|it| _ = it.set_externally_initialized(true));
        special_arrays::keep_alive(module, &variables);
        self.bitcode.push(module.set_aside(&helpers));
        true
    }

    pub fn restore(&mut self, module: Module) {
        for bitcode in self.bitcode.drain(..) {
            module.link_needed(&bitcode).expect("this module has written it");
        }
    }
}
