//! Taking back the registration of LLVM's own GPU profile, which clang 23 adds to HIP host code.
//!
//! Our counters replace that profile, so the image has none of the variables that it names.

use crate::ir::special_arrays;
use crate::llvm::{Global, Module};

pub fn erase(module: Module) {
    let prefixes = ["__llvm_profile_sections_", "__llvm_profile_shadow_"];
    let mut shadows = module.variables();
    shadows.retain(|it| prefixes.iter().any(|prefix| it.name_starts_with(prefix)));
    special_arrays::release(module, &shadows);
    for user in shadows.iter().flat_map(|shadow| shadow.live_users()) {
        if user.is_instruction() {
            user.erase_instruction();
        } else {
            let entries = Vec::from_iter(user.users().into_iter().filter_map(|it| it.as_global()));
            special_arrays::erase(module, &entries);
        }
    }
    shadows.into_iter().for_each(Global::erase);
}
