//! Who made each variable.
//!
//! Neither a name nor a flag tells: clang emits unmangled variables and passes
//! emit mangled ones. So we watch when each appears. Only what is already there
//! in IR of unknown age is judged by its looks.

use std::collections::HashMap;
use std::mem;

use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use crate::llvm::{Global, Linkage, Module, Visibility};
use crate::names;
use crate::target::{CONSTANT_SPACE, GLOBAL_SPACE};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Source,
    /// Clang's own data, a device library's, or what one of LLVM's passes added.
    Compiler,
    Pass,
    /// In IR of unknown age, and just as clang would leave a source variable.
    Unknown,
}

/// Never a user's, whenever they appear.
const RESERVED_PREFIXES: [&str; 20] = [
    "llvm.",
    "__llvm",
    "__devshadow_",
    "__profc_",
    "__profd_",
    "__profn_",
    "__profvp_",
    "__profbm_",
    "__prof_",
    "__covrec_",
    "__sancov",
    "__asan",
    "___asan",
    "__odr_asan",
    "__cudart_",
    "__ocml_",
    "__ockl_",
    "__oclc_",
    "__hip_cuid_",
    "__clang_gpu_used_external",
];

/// Clang's own, if they are there before the first pass.
const FRONT_END_PREFIXES: [&str; 6] =
    [".compoundliteral", ".str", "__const.", "_ZGV", "_ZGR", "_ZT"];

/// LLVM's passes that add writable variables under names like a user's.
const LLVM_PASSES: [&str; 3] = ["GlobalOptPass", "NameAnonGlobalPass", "LinkInModulesPass"];

pub fn is_reserved(name: &Name) -> bool {
    RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether clang, LLVM or a device library would give a variable this name.
pub fn is_compilers_name(name: &Name) -> bool {
    is_reserved(name) || FRONT_END_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub struct Definition {
    pub variable: Global,
    pub name: Name,
    pub origin: Origin,
}

pub struct Origins {
    /// In the module's order, as of the last update.
    known: Vec<Definition>,
    llvm_ran_last: bool,
    is_fresh: bool,
}

impl Origins {
    pub fn at_start(module: Module, language: Language, from_source: bool) -> Self {
        let judge = |variable: Global| {
            let name = variable.name();
            let origin = if is_compilers_name(&name) || is_half_of_hip_managed(variable, &name) {
                Origin::Compiler
            } else if from_source {
                Origin::Source
            } else {
                by_looks(variable, &name, language)
            };
            Definition { variable, name, origin }
        };
        let known = module.definitions().into_iter().map(judge).collect();
        Self { known, llvm_ran_last: false, is_fresh: true }
    }

    /// Takes what is new for the work of the last pass. Returns false if an earlier
    /// update saw the same variables under the same names.
    pub fn update(&mut self, module: Module, next_pass: &str) -> bool {
        let is_llvms = LLVM_PASSES.iter().any(|pass| next_pass.ends_with(pass));
        let llvm_ran_last = mem::replace(&mut self.llvm_ran_last, is_llvms);
        let variables = module.definitions();
        let is_same = |(&variable, known): (&Global, &Definition)| {
            variable == known.variable && variable.has_name(&known.name)
        };
        if variables.len() == self.known.len() && variables.iter().zip(&self.known).all(is_same) {
            return mem::take(&mut self.is_fresh);
        }

        let earlier: HashMap<_, _> =
            self.known.drain(..).map(|known| (known.name, known.origin)).collect();
        let look_up = |variable: Global| {
            let name = variable.name();
            let origin = earlier.get(&name).copied().unwrap_or_else(|| {
                let is_compilers =
                    llvm_ran_last || is_reserved(&name) || is_half_of_hip_managed(variable, &name);
                if is_compilers { Origin::Compiler } else { Origin::Pass }
            });
            Definition { variable, name, origin }
        };
        self.known.extend(variables.into_iter().map(look_up));
        true
    }

    pub fn definitions(&self) -> &[Definition] {
        &self.known
    }
}

pub fn is_half_of_hip_managed(variable: Global, name: &Name) -> bool {
    let other = name.managed_pointer().unwrap_or_else(|| name.managed_value());
    let is_clangs = |half: Global| half.is_externally_initialized() || half.is_declaration();
    is_clangs(variable) && variable.module().variable(other).is_some_and(is_clangs)
}

fn by_looks(variable: Global, name: &Name, language: Language) -> Origin {
    let linkage = variable.linkage();
    if names::is_function_static(name) || linkage.is_local() && names::is_mangled(name) {
        return Origin::Source;
    }
    let survives = match linkage {
        Linkage::External | Linkage::Weak | Linkage::WeakOdr => true,
        Linkage::LinkOnceOdr => !variable.users().is_empty(),
        _ => false,
    };
    // Clang makes a static external when the host uses it, but does not make it protected.
    let is_static = names::is_mangled(&name.without_cuid());
    let is_visible = match variable.visibility() {
        _ if language == Language::Cuda => true,
        Visibility::Default => is_static,
        visibility => visibility == Visibility::Protected,
    };
    let like_clangs = survives
        && variable.is_externally_initialized()
        && [GLOBAL_SPACE, CONSTANT_SPACE].contains(&variable.address_space())
        && is_visible
        && names::is_legal(name, language);
    if like_clangs { Origin::Unknown } else { Origin::Pass }
}
