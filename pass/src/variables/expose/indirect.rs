//! Managed and pinned variables, whose storage is not in the image.
//!
//! | Kind          | In the image                                             |
//! |---------------|----------------------------------------------------------|
//! | CUDA, managed | the variable with `.attribute(.managed)`                 |
//! | HIP, managed  | a pointer `x`, and `x.managed`, as clang emits them      |
//! | pinned        | a pointer `x__pinned`, which the run-time library fills  |

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::reserved::is_reserved;
use devshadow_formats::Name;
use devshadow_formats::manifest::{Initial, Kind, Language, Variable};

use crate::ir::markers::Marker;
use crate::ir::redirect::redirect;
use crate::ir::target::{GLOBAL_SPACE, make_visible};
use crate::ir::{names, special_arrays};
use crate::job::Context;
use crate::llvm::{Builder, Global, Linkage};
use crate::variables::select::choose::{self, Wish};
use crate::variables::select::origin;

const PINNED_SUFFIX: &str = "__pinned";

pub fn is_behind_pointer(kind: Kind, language: Language) -> bool {
    kind == Kind::Pinned || kind == Kind::Managed && language == Language::Hip
}

/// The pointer has another name, so that a unit which takes it for the variable fails to link.
pub fn symbol(plain: String, kind: Kind) -> String {
    if kind == Kind::Pinned { plain + PINNED_SUFFIX } else { plain }
}

/// Takes a variable that has its final name and flags. Returns what stands for it in the image.
pub fn lower_definition(
    global: Global,
    variable: &Variable,
    language: Language,
) -> Result<Vec<Global>> {
    let module = global.module();
    match (variable.kind, language) {
        (Kind::Device, _) => return Ok(vec![global]),
        (Kind::Managed, Language::Cuda) => {
            module.annotate_for_nvptx(global, "managed", 1);
            return Ok(vec![global]);
        }
        (Kind::Managed, Language::Hip) if variable.initial == Initial::Addresses => fail!(
            "managed variable `{}` is initialised with an address, which the host cannot know", variable.name.readable();
            "on HIP the host supplies the first value: assign the address at run time"
        ),
        _ => {}
    }
    global.leave_comdat();
    Marker::erase(global);
    global.set_name(Name::from(variable.symbol.as_str()).managed_value());
    let pointer =
        module.define_variable(&variable.symbol, module.ptr_in(GLOBAL_SPACE).zero(), GLOBAL_SPACE);
    pointer.set_linkage(global.linkage()).set_externally_initialized(true).exempt_from_sanitizers();
    make_visible(pointer, language);
    load_through(pointer, global, &variable.name, variable.kind)?;
    if variable.kind == Kind::Managed {
        return Ok(vec![global, pointer]);
    }
    global.erase();
    Ok(vec![pointer])
}

/// Handles `extern` declarations of variables that another unit defines.
pub fn lower_declarations(cx: &Context, language: Language) -> Result<()> {
    let module = cx.module;
    let annotated: HashSet<_> = module.annotated_for_nvptx("managed").into_iter().collect();
    let handles = origin::handles(module);
    let mut lowered = Vec::new();
    for global in module.variables().into_iter().filter(|global| global.is_declaration()) {
        let (name, marker) = (global.name(), Marker::of(global)?);
        // Clang declares `threadIdx` and its kin weak, and nothing ever defines them.
        let is_built_in = marker.is_none() && global.linkage() == Linkage::ExternalWeak;
        if is_built_in
            || handles.contains(&global)
            || origin::is_half_of_hip_managed(global, &name)
            || is_reserved(&name)
            || global.address_space() > GLOBAL_SPACE
        {
            continue;
        }
        let kind = match choose::wish(&name, marker, true, cx.options)? {
            Wish::Expose(Kind::Pinned) => Kind::Pinned,
            Wish::Expose(Kind::Managed) if language == Language::Hip => Kind::Managed,
            // nvlink wants a declaration to match its definition.
            Wish::Expose(Kind::Managed) if !annotated.contains(&global) => {
                module.annotate_for_nvptx(global, "managed", 1);
                continue;
            }
            _ => continue,
        };
        let symbol = symbol(names::legal(&name, language), kind);
        global.set_name("");
        let pointer = module.declare_variable(symbol, module.ptr_in(GLOBAL_SPACE), GLOBAL_SPACE);
        // A second run must not take the pointer for the variable.
        Marker::set_ignore(pointer.set_visibility(global.visibility()));
        lowered.push((global, pointer, name, kind));
    }
    let changes = lowered.iter().map(|&(global, pointer, ..)| (global, *pointer));
    special_arrays::substitute_externals(module, changes);
    for (global, pointer, name, kind) in lowered {
        load_through(pointer, global, &name, kind)?;
        global.erase();
    }
    Ok(())
}

/// Each function that uses the variable loads its address once, on entry.
fn load_through(pointer: Global, global: Global, name: &Name, kind: Kind) -> Result<()> {
    let mut loaded = HashMap::new();
    redirect(global, name, kind, |user| {
        let function = user.block().function();
        *loaded.entry(function).or_insert_with(|| {
            Builder::before(function.first_statement())
                .invariant_load(pointer.value_type(), *pointer)
        })
    })
}
