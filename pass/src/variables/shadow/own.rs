//! Keeping the program's own variables apart from device variables of the same name.
//!
//! `extern long count;` may mean the device's variable, or one that another file defines. Only the
//! linker knows, and a weak reference to the name asks it: that is null unless something defines it.

use devshadow_common::diagnostic::Result;
use devshadow_common::reserved::host_name;
use devshadow_formats::Name;
use devshadow_formats::manifest::{Kind, Variable};

use crate::ir::markers::Marker;
use crate::ir::redirect::{is_only_in_code, redirect};
use crate::ir::template::Template;
use crate::ir::{names, special_arrays};
use crate::job::Context;
use crate::llvm::{Builder, Global, Linkage, Module, Value, c_library_defines};

/// Even an internal `clock` would capture the backend's own calls to the C library.
pub fn can_be_named(name: &Name) -> bool {
    names::is_legal_in_elf(name) && !c_library_defines(name.as_bytes())
}

/// What the name will mean once linked: our own weak alias if there is one, or else a weak reference.
fn linked_meaning(module: Module, name: &Name) -> Global {
    module.get(name).unwrap_or_else(|| {
        let reference = module.declare_variable(name, module.int(8), 0);
        // A second run must not take it for the declaration.
        Marker::set_ignore(reference);
        reference.set_linkage(Linkage::ExternalWeak)
    })
}

/// Replaces a declaration that has given up its `name`:
///
/// ```c
/// &name ? &name : &shadow
/// ```
pub fn prefer_the_programs(declaration: Global, name: &Name, shadow: Global) -> Result<()> {
    let module = declaration.module();
    match module.get(name) {
        Some(alias) => declaration.replace_with(*alias),
        None if can_be_named(name) && is_only_in_code(declaration) => {
            let choose = Template(include_str!("own_or_shadow.ll")).instantiate(module, &[]);
            let arguments = [*linked_meaning(module, name), *shadow];
            redirect(declaration, name, Kind::Device, |at| {
                Builder::before(at).call(choose, &arguments)
            })?;
            declaration.erase();
        }
        None => declaration.replace_with(*shadow),
    }
    Ok(())
}

/// Host code is about to use a managed or pinned variable in place of an unmarked `global`.
/// Returns whether that is a declaration, which only [`warn_at_start`] can check.
pub fn check_takeover(cx: &mut Context, global: Global, variable: &Variable) -> Result<bool> {
    // Clang's shadow of a source variable has no value.
    if Marker::of(global)?.is_some() || global.initializer().is_some_and(Value::is_undef) {
        return Ok(false);
    }
    if !global.is_declaration() {
        cx.report.warn(
            format!("the host's own `{}` becomes the {} variable of that name, which device code uses too", variable.name.readable(), variable.kind),
            "if they are one variable, declare it `extern` on the host; if not, mark it DEVSHADOW_IGNORE, or rename one",
        );
    }
    Ok(global.is_declaration() && can_be_named(&variable.name))
}

/// ```c
/// __attribute__((constructor)) static void check(void) {
///   if (&name && &name != ours) dprintf(2, "%s", "devshadow: warning: …");
/// }
/// ```
pub fn warn_at_start(module: Module, taken_over: &[Variable]) {
    if taken_over.is_empty() {
        return;
    }
    let warn = Template(include_str!("warn_if_defined.ll")).instantiate(module, &[]);
    let check = module.add_function("__devshadow_check_names", module.void().function(&[]));
    let (body, format) =
        (Builder::starting(check.set_linkage(Linkage::Internal)), module.c_string("%s"));
    for variable in taken_over {
        // Under `-fgpu-rdc` the name is our own weak alias of a pinned variable's storage.
        let ours =
            module.get(host_name("pinned", variable)).map_or(module.null(), |storage| *storage);
        let text = format!(
            "devshadow: warning: in {} `{}` is a {} variable, but another file defines a variable of that name\n  \
             help: rename one, or declare the program's own with DEVSHADOW_IGNORE\n",
            module.source_name(),
            variable.name.readable(),
            variable.kind,
        );
        body.call(
            warn,
            &[*linked_meaning(module, &variable.name), ours, format, module.c_string(text)],
        );
    }
    body.ret(None);
    special_arrays::set_constructor(check, special_arrays::LAST_PRIORITY);
}
