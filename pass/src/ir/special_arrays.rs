//! The arrays through which a module speaks to the backend: `llvm.compiler.used` and its kin.
//!
//! Each change makes a whole array anew, so these functions take all their globals at once.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Global, Linkage, Module, Value};

const COMPILER_USED: &str = "llvm.compiler.used";
const USED: &str = "llvm.used";
const USED_LISTS: [&str; 2] = [COMPILER_USED, USED];
const USED_EXTERNALS: &str = "__clang_gpu_used_external";
const CONSTRUCTORS: &str = "llvm.global_ctors";

pub fn elements(module: Module, array: &str) -> Vec<Value> {
    let initializer = module.variable(array).and_then(Global::initializer);
    initializer.map(Value::operands).unwrap_or_default()
}

/// An array's length is part of its type, so a change means a new global.
pub fn set_elements(module: Module, array: &str, elements: &[Value]) {
    let old = module.variable(array);
    let Some(first) = elements.first() else {
        return old.into_iter().for_each(Global::erase);
    };
    let initializer = first.ty().constant_array(elements);
    if let Some(old) = old {
        old.rebuild(initializer, old.address_space());
    } else {
        // Clang's choice, so that the linker can join it with another unit's.
        let space = module.default_globals_space();
        let new = module.define_variable(array, initializer, space).set_linkage(Linkage::Appending);
        if USED_LISTS.contains(&array) {
            new.set_section("llvm.metadata");
        }
    }
}

/// Clang lists the external device variables that host code uses, to pull them out of archives.
pub fn substitute_externals(module: Module, changes: impl Iterator<Item = (Global, Value)>) {
    let changes: HashMap<_, _> = changes.map(|(old, new)| (*old, new)).collect();
    let substitute = |&element: &Value| {
        changes.get(&element.without_casts()).map_or(element, |new| new.cast_to(element.ty()))
    };
    let old = elements(module, USED_EXTERNALS);
    let new: Vec<_> = old.iter().map(substitute).collect();
    if new != old {
        set_elements(module, USED_EXTERNALS, &new);
    }
}

fn kept_alive(module: Module) -> HashSet<Value> {
    let listed = USED_LISTS.into_iter().flat_map(|list| elements(module, list));
    listed.map(Value::without_casts).collect()
}

pub fn keep_alive(module: Module, globals: &[Global]) {
    let mut known = kept_alive(module);
    let mut list = elements(module, COMPILER_USED);
    let pointer = list.first().map_or(module.ptr(), |first| first.ty());
    let length = list.len();
    list.extend(
        globals
            .iter()
            .filter(|global| known.insert(***global))
            .map(|global| global.cast_to(pointer)),
    );
    if list.len() != length {
        set_elements(module, COMPILER_USED, &list);
    }
}

/// Keeps globals past the linker's `--gc-sections` too.
pub fn retain_in_link(module: Module, globals: &[Global]) {
    let mut list = elements(module, USED);
    list.extend(globals.iter().map(|global| **global));
    set_elements(module, USED, &list);
}

/// Erases globals that only the lists of used ones refer to.
pub fn erase(module: Module, globals: &[Global]) {
    release(module, globals);
    globals.iter().copied().for_each(Global::erase);
}

/// Takes globals off the lists of used ones.
pub fn release(module: Module, globals: &[Global]) {
    let released: HashSet<_> = globals.iter().map(|global| **global).collect();
    for name in USED_LISTS {
        let mut list = elements(module, name);
        let length = list.len();
        list.retain(|element| !released.contains(&element.without_casts()));
        if list.len() != length {
            set_elements(module, name, &list);
        }
    }
}

/// That of a constructor which states none.
pub const LAST_PRIORITY: u64 = 65535;

/// Adds a constructor, or moves it if it is one already. Lower priorities run first.
pub fn set_constructor(function: Global, priority: u64) {
    let module = function.module();
    let mut list = elements(module, CONSTRUCTORS);
    list.retain(|entry| entry.element(1) != Some(*function));
    list.push(module.structure(&[module.i32(priority), *function, module.null()]));
    set_elements(module, CONSTRUCTORS, &list);
}
