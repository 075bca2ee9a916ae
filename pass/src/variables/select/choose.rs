//! Which variables to expose, and as what kind.

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_common::options::{Globs, Options};
use devshadow_common::reserved::is_reserved;
use devshadow_formats::manifest::Kind;
use devshadow_formats::{Name, limits};

use super::origin::{self, Definition, Origin};
use crate::ir::markers::Marker;
use crate::ir::names;
use crate::ir::target::{CONSTANT_SPACE, GENERIC_SPACE, GLOBAL_SPACE, SHARED_SPACE};
use crate::llvm::{Global, Linkage, Module};

pub struct Choice {
    pub variable: Global,
    pub origin: Origin,
    pub kind: Kind,
    pub is_counter: bool,
    pub is_stream: bool,
    /// No one asked for it, and clang may have exposed it already.
    pub maybe_source: bool,
}

impl Choice {
    /// A device variable that a pass has made.
    pub fn plain(variable: Global) -> Self {
        Self {
            variable,
            origin: Origin::Pass,
            kind: Kind::Device,
            is_counter: false,
            is_stream: false,
            maybe_source: false,
        }
    }
}

/// What markers and options say of a variable.
#[derive(PartialEq)]
pub enum Wish {
    None,
    LeaveAlone,
    Expose(Kind),
}

pub fn choose(definition: &Definition, options: &Options) -> Result<Option<Choice>> {
    let &Definition { variable, ref name, origin } = definition;
    let marker = Marker::of(variable)?;
    if marker.and_then(Marker::kind).is_some() {
        check_markable(variable, name, origin)?;
    } else if !is_eligible(variable, name, origin) && !is_included_by_name(definition, options) {
        return Ok(None);
    }
    let wish = wish(name, marker, origin != Origin::Pass, options)?;
    // A host compiled by another command gives clang's statics another suffix, and needs ours.
    let is_suffixed =
        origin == Origin::Source && !variable.linkage().is_local() && name.split_cuid().is_some();
    let (kind, maybe_source) = match wish {
        Wish::Expose(kind) => (kind, false),
        Wish::None if origin == Origin::Pass && is_writable(variable) => (Kind::Device, false),
        Wish::None if origin == Origin::Unknown || is_suffixed => (Kind::Device, true),
        Wish::None | Wish::LeaveAlone => return Ok(None),
    };
    if kind != Kind::Device && variable.address_space() == CONSTANT_SPACE {
        fail!("`{}` is `const` or `__constant__`, and cannot be {kind}", name.readable(); "make it an ordinary device variable, or give it no kind");
    }
    let most = limits::VARIABLE_BYTES.most;
    if variable.size().is_some_and(|size| size > most) {
        if maybe_source {
            return Ok(None);
        }
        fail!("the size of `{}` is past the limit of {most} bytes", name.readable(); "make it smaller, or leave it out with `exclude=`");
    }
    let is_counter = marker == Some(Marker::Counter)
        || !options.counter.is_empty() && options.counter.match_any(&names::spellings(name));
    let is_stream = is_stream(name, marker, options);
    if is_stream && (is_counter || kind != Kind::Device) {
        let other = if is_counter { "a counter".into() } else { kind.to_string() };
        fail!("`{}` is asked to be both a stream and {other}", name.readable(); "narrow the glob, or change the marker");
    }
    Ok(Some(Choice { variable, origin, kind, is_counter, is_stream, maybe_source }))
}

/// `include=` reaches what the default and a bare `*` pass over, if the host can reach it at all.
fn is_included_by_name(definition: &Definition, options: &Options) -> bool {
    let &Definition { variable, ref name, origin } = definition;
    if options.include.is_empty() || ["llvm.", "__devshadow_"].iter().any(|it| name.starts_with(it))
    {
        return false;
    }
    let mut spellings = names::spellings(name);
    // The guard of a function's static demangles to a text that ends with that static's name.
    spellings.truncate(if origin == Origin::Compiler { 1 } else { usize::MAX });
    options.include.name_any(&spellings)
        && check_markable(variable, name, origin).is_ok()
        && !variable.is_thread_local()
        && !origin::is_half_of_hip_managed(variable, name)
}

/// Why a variable whose whole name `include=` gives cannot be exposed.
pub fn why_not_included(definition: &Definition, options: &Options) -> Option<Diagnostic> {
    let &Definition { variable, ref name, origin } = definition;
    let is_named =
        !options.include.is_empty() && options.include.name_exactly(&names::spellings(name));
    is_named.then(|| check_markable(variable, name, origin).err())?
}

fn is_stream(name: &Name, marker: Option<Marker>, options: &Options) -> bool {
    marker == Some(Marker::Stream)
        || !options.stream.is_empty() && options.stream.match_any(&names::spellings(name))
}

/// The streams that another unit defines, under `-fgpu-rdc`.
pub fn declared_streams(module: Module, options: &Options) -> Result<Vec<Global>> {
    let mut streams = Vec::new();
    for variable in module.variables().into_iter().filter(|it| it.is_declaration()) {
        let (name, marker) = (variable.name(), Marker::of(variable)?);
        if is_stream(&name, marker, options)
            && is_reachable_space(variable)
            && !is_reserved(&name)
            && wish(&name, marker, false, options)? != Wish::LeaveAlone
        {
            streams.push(variable);
        }
    }
    Ok(streams)
}

/// C++ promises one copy of an `inline` variable, but without `-fgpu-rdc` each file would have its own.
/// nvcc refuses the same, and also lets templates and functions' statics pass.
pub fn refuse_inline_managed(choice: &Choice) -> Result<()> {
    let &Choice { variable, kind, origin, .. } = choice;
    let is_merged = matches!(variable.linkage(), Linkage::LinkOnceOdr | Linkage::WeakOdr);
    if kind == Kind::Managed && origin == Origin::Source && is_merged {
        let name = variable.name();
        if !name.starts_with("_ZZ") && !name.readable().contains('<') {
            fail!(
                "managed variable `{}` is `inline`, but without `-fgpu-rdc` each file has its own copy", name.readable();
                "compile with `-fgpu-rdc` to share it, or make it `static`"
            );
        }
    }
    Ok(())
}

/// "ignore" always wins. So does `exclude`, except over a source variable that is marked managed
/// or pinned: host code uses that directly, and would break.
pub fn wish(
    name: &Name,
    marker: Option<Marker>,
    from_source: bool,
    options: &Options,
) -> Result<Wish> {
    if marker == Some(Marker::Ignore) {
        return Ok(Wish::LeaveAlone);
    }
    let marked = marker.and_then(Marker::kind);
    if !options.names_variables() {
        return Ok(marked.map_or(Wish::None, Wish::Expose));
    }
    let spellings = names::spellings(name);
    let marked_direct = marked.filter(|&kind| kind != Kind::Device);
    if options.exclude.match_any(&spellings) && !(from_source && marked_direct.is_some()) {
        return Ok(Wish::LeaveAlone);
    }
    let asked = |kind, globs: &Globs| marked_direct == Some(kind) || globs.match_any(&spellings);
    Ok(match (asked(Kind::Managed, &options.managed), asked(Kind::Pinned, &options.pinned)) {
        (true, true) => {
            fail!("`{}` is asked to be both managed and pinned", name.readable(); "narrow the `managed=` or `pinned=` glob, or change the marker")
        }
        (true, false) => Wish::Expose(Kind::Managed),
        (false, true) => Wish::Expose(Kind::Pinned),
        _ if marked.is_some()
            || options.include.match_any(&spellings)
            || options.counter.match_any(&spellings)
            || options.stream.match_any(&spellings) =>
        {
            Wish::Expose(Kind::Device)
        }
        _ => Wish::None,
    })
}

pub fn is_exposed_by_default(definition: &Definition) -> bool {
    let &Definition { variable, ref name, origin } = definition;
    origin == Origin::Pass && is_writable(variable) && is_eligible(variable, name, origin)
}

pub fn is_writable(variable: Global) -> bool {
    !variable.is_constant() || variable.is_externally_initialized()
}

fn is_reachable_space(variable: Global) -> bool {
    [GENERIC_SPACE, GLOBAL_SPACE, CONSTANT_SPACE].contains(&variable.address_space())
}

/// Whether the default or a glob may pick it. Where a marker would be an error, they just pass over it.
fn is_eligible(variable: Global, name: &Name, origin: Origin) -> bool {
    let is_literal = variable.is_constant()
        && !variable.is_externally_initialized()
        && !variable.address_matters();
    !matches!(origin, Origin::Compiler | Origin::Handle)
        && !name.as_bytes().is_empty()
        && !is_literal
        && is_reachable_space(variable)
        && !variable.is_thread_local()
        && variable.linkage() != Linkage::Appending
        && !(origin == Origin::Source && name.starts_with("_ZZ"))
        && !origin::is_half_of_hip_managed(variable, name)
}

fn check_markable(variable: Global, name: &Name, origin: Origin) -> Result<()> {
    let shown = || name.readable();
    if name.as_bytes().is_empty() {
        fail!("a marked variable has no name, so the host cannot refer to it"; "name it, or remove the marker");
    }
    if variable.address_space() == SHARED_SPACE {
        fail!("`{}` is `__shared__`: it lives only while a block runs, and the host cannot reach it", shown(); "copy it to a global variable and mark that, or remove the marker");
    }
    if !is_reachable_space(variable) || variable.linkage() == Linkage::Appending {
        fail!("`{}` is in address space {}, which the host cannot reach", shown(), variable.address_space(); "put it in address space 1 or 4, or remove the marker");
    }
    if origin == Origin::Handle {
        fail!("`{}` is a texture, surface or sampler reference, which has no value to reach", shown(); "remove the marker");
    }
    Ok(())
}
