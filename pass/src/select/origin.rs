//! Who made each variable.
//!
//! Neither a name nor a flag tells: clang emits unmangled variables and passes
//! emit mangled ones. So we watch when each appears. Only what is already there
//! in IR of unknown age is judged by its looks.

use std::collections::HashMap;
use std::mem;

use devshadow_common::reserved::{is_compilers_name, is_reserved};
use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use crate::ir::names;
use crate::ir::target::{CONSTANT_SPACE, GLOBAL_SPACE};
use crate::llvm::{Global, Linkage, Module, Visibility};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Source,
    /// Clang's own data, a device library's, or what one of LLVM's passes added.
    Compiler,
    Pass,
    /// In IR of unknown age, and just as clang would leave a source variable.
    Unknown,
}

/// LLVM's passes that add writable variables under names like a user's.
const LLVM_PASSES: [&str; 3] = ["GlobalOptPass", "NameAnonGlobalPass", "LinkInModulesPass"];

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
