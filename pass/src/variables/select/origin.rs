//! Who made each variable.
//!
//! Neither a name nor a flag tells: clang emits unmangled variables, and passes emit mangled
//! ones. So devshadow notes when each variable appears. With `opt` or `rewrite` it never sees
//! the module before the user's pass ran, so there it goes by name and linkage.

use std::collections::{HashMap, HashSet};

use devshadow_common::reserved::{is_compilers_name, is_reserved};
use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use crate::ir::names;
use crate::ir::target::{CONSTANT_SPACE, GLOBAL_SPACE};
use crate::llvm::{Global, Linkage, Module, Value, Visibility};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Source,
    /// Clang's own data, a vendor library's, or what one of LLVM's passes added.
    Compiler,
    /// A texture, surface or sampler reference: a name for the runtime to bind, with no storage.
    Handle,
    /// Added by the user's pass, or brought in with the user's device library.
    Pass,
    /// In IR from a file, and just as clang would leave a source variable.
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
}

impl Origins {
    /// `from_libraries` names what clang linked in before the first pass. It is nothing for IR from a file.
    pub fn at_start(
        module: Module,
        language: Language,
        from_libraries: Option<&HashSet<Name>>,
    ) -> Self {
        let handles = handles(module);
        let judge = |variable: Global| {
            let name = variable.name();
            let origin = match from_libraries {
                _ if is_compilers_name(&name) => Origin::Compiler,
                _ if handles.contains(&variable) => Origin::Handle,
                Some(linked) if linked.contains(&name) => Origin::Pass,
                // The linker adds a number to a library's static whose name the source has taken.
                Some(linked)
                    if !linked.is_empty() && linked.contains(&names::without_number(&name)) =>
                {
                    Origin::Pass
                }
                Some(_) => Origin::Source,
                None if is_half_of_hip_managed(variable, &name) => Origin::Compiler,
                None => by_looks(variable, &name, language),
            };
            Definition { variable, name, origin }
        };
        let known = module.definitions().into_iter().map(judge).collect();
        Self { known, llvm_ran_last: false }
    }

    /// Whether the module still has the variables of the last update, under the same names.
    pub fn is_current(&self, module: Module) -> bool {
        let variables = module.definitions();
        let is_same = |(&variable, known): (&Global, &Definition)| {
            variable == known.variable && variable.has_name(&known.name)
        };
        variables.len() == self.known.len() && variables.iter().zip(&self.known).all(is_same)
    }

    /// Variables that appeared since the previous update were made by the pass that just ran.
    pub fn update(&mut self, module: Module) {
        let earlier: HashMap<_, _> =
            self.known.drain(..).map(|known| (known.name, known.origin)).collect();
        let handles = handles(module);
        let look_up = |variable: Global| {
            let name = variable.name();
            let origin = match earlier.get(&name) {
                Some(&origin) => origin,
                None if self.llvm_ran_last || is_reserved(&name) => Origin::Compiler,
                None if handles.contains(&variable) => Origin::Handle,
                None => Origin::Pass,
            };
            Definition { variable, name, origin }
        };
        self.known = module.definitions().into_iter().map(look_up).collect();
    }

    pub fn note_next_pass(&mut self, pass: &str) {
        self.llvm_ran_last = LLVM_PASSES.iter().any(|known| pass.ends_with(known));
    }

    pub fn definitions(&self) -> &[Definition] {
        &self.known
    }
}

/// The module's texture, surface and sampler references.
pub fn handles(module: Module) -> HashSet<Global> {
    let annotated = ["texture", "surface", "sampler"].map(|kind| module.annotated_for_nvptx(kind));
    // HIP's have only their type to show, and that clang gives them no first value.
    let is_hips = |variable: &Global| {
        let is_handle_type = |name: Name| {
            [&b"struct.texture"[..], b"struct.surface"]
                .contains(&names::without_number(&name).as_bytes())
        };
        variable.initializer().is_none_or(Value::is_undef)
            && variable.value_type().struct_name().is_some_and(is_handle_type)
    };
    annotated.into_iter().flatten().chain(module.variables().into_iter().filter(is_hips)).collect()
}

/// Whether it is the pointer `x` or the value `x.managed`, into which clang splits HIP's `__managed__`.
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
