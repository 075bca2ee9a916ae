//! Who made each variable.
//!
//! Neither a name nor a flag tells: clang emits unmangled variables and passes
//! emit mangled ones. So we watch when each appears. Only what is already there
//! in IR of unknown age is judged by its looks.

use std::collections::HashMap;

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

pub struct Origins {
    known: HashMap<Name, Origin>,
    llvm_ran_last: bool,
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
            (name, origin)
        };
        Self { known: definitions(module).map(judge).collect(), llvm_ran_last: false }
    }

    /// Every defined variable and its origin. What is new is the work of the last pass.
    pub fn update(&mut self, module: Module, next_pass: &str) -> Vec<(Global, Name, Origin)> {
        let llvm_ran_last = std::mem::replace(
            &mut self.llvm_ran_last,
            LLVM_PASSES.iter().any(|pass| next_pass.ends_with(pass)),
        );
        let mut look_up = |variable: Global| {
            let name = variable.name();
            let origin = self.known.get(&name).copied().unwrap_or_else(|| {
                let is_ours =
                    llvm_ran_last || is_reserved(&name) || is_half_of_hip_managed(variable, &name);
                let origin = if is_ours { Origin::Compiler } else { Origin::Pass };
                self.known.insert(name.clone(), origin);
                origin
            });
            (variable, name, origin)
        };
        let all: Vec<_> = definitions(module).map(&mut look_up).collect();
        if self.known.len() != all.len() {
            // A pass may take a name that a deleted source variable had.
            self.known.retain(|name, _| module.get(name).is_some());
        }
        all
    }
}

fn definitions(module: Module) -> impl Iterator<Item = Global> {
    module.variables().into_iter().filter(|variable| !variable.is_declaration())
}

/// A HIP managed variable `x` is a pointer `x` and its first value, `x.managed`.
pub fn is_half_of_hip_managed(variable: Global, name: &Name) -> bool {
    let other = match name.as_bytes().strip_suffix(b".managed") {
        Some(pointer) => pointer.into(),
        None => name.with_suffix(".managed"),
    };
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
    let is_static =
        names::is_mangled(&name.split_cuid().map_or_else(|| name.clone(), |(name, _)| name));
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
