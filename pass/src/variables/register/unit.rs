//! The unit's table: what is registered from it, and what the run-time library reads in it.
//!
//! The layouts are those of [`devshadow_formats::abi`].

use std::mem::offset_of;

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::manifest::Manifest;
use devshadow_formats::manifest::{Kind, Language, Variable};
use devshadow_formats::{abi, record};

use super::rows::{self, RegisteredVariable};
use super::styles;
use crate::ir::special_arrays;
use crate::ir::target::Dialect;
use crate::ir::template::Template;
use crate::job::Context;
use crate::llvm::{Global, Linkage, Module, Visibility};
use crate::tool::HostPass;
use crate::variables::glue::{Glue, existing};
use crate::variables::shadow::{bind, managed, pinned};

pub const RECORD_NAME: &str = "__devshadow_record";

pub fn register(
    cx: &mut Context,
    glue: &Glue,
    mut manifest: Manifest,
    tools: &mut [Box<dyn HostPass>],
) -> Result<()> {
    let module = cx.module;
    let mut by_clang = existing::all(module);
    manifest.variables.retain(|variable| {
        let Some(source) = by_clang.get(&variable.name).filter(|_| variable.maybe_source) else {
            return true;
        };
        // A host compiled by a command of its own has another CUID.
        source.rename(module, &variable.symbol);
        false
    });
    let is_unmentioned_source =
        |variable: &Variable| variable.maybe_source && module.get(&variable.name).is_none();
    if manifest.variables.iter().all(is_unmentioned_source) {
        return Ok(());
    }

    let pinned = manifest.variables.iter().filter(|variable| variable.kind == Kind::Pinned);
    existing::remove(module, pinned.filter_map(|variable| by_clang.remove(&variable.name)));

    // The runtime only compares shadows, so one byte will do for those that no code names. The last
    // is for the gather kernel.
    let bytes = module.int(8).array(manifest.variables.len() as u64 + 1);
    let spare = module.internal_variable("__devshadow_shadows", bytes.zero());
    let mut spare_shadows = (0..).map(|index| module.offset(*spare, index));
    let mut spare_shadow = || spare_shadows.next().expect("the range is endless");
    let mut rows = Vec::new();
    for variable in &manifest.variables {
        let mut row =
            RegisteredVariable::new(spare_shadow(), &variable.symbol, variable.image_size());
        for tool in tools.iter_mut().filter(|_| variable.role().is_some()) {
            row.host = row.host.or(tool.host_half(cx, variable)?);
        }
        rows.push(fill_row(cx, glue, variable, row, by_clang.remove(&variable.name))?);
    }
    let gather = manifest.gather.as_deref().map(|symbol| (spare_shadow(), symbol));
    let table = rows::table(module, &rows);
    styles::emit(glue, table, &rows, gather);

    let has = |kind| manifest.variables.iter().any(|variable| variable.kind == kind);
    if has(Kind::Managed) {
        glue.register_first();
    }
    // A stream that no one listens to loses nothing.
    let is_tools = |it: &Variable| it.role().is_some() && manifest.stream(it).is_none();
    if has(Kind::Pinned) || manifest.variables.iter().any(is_tools) {
        require_library(module);
    }
    let is_passive = !has(Kind::Pinned)
        && manifest.stack.is_none()
        && manifest.variables.iter().all(|variable| variable.role().is_none());
    let record = record::encode(&manifest)
        .map_err(|error| Diagnostic::unreadable("the host module", &error))?;
    let stored = module.private_constant(RECORD_NAME, module.bytes(&record));
    stored.set_section(record::HOST_SECTION).set_alignment(1).exempt_from_sanitizers();
    let mut fields = [module.null(); size_of::<abi::UnitTable>() / 8];
    for (offset, value) in [
        (offset_of!(abi::UnitTable, format), module.i64(abi::UNIT_FORMAT)),
        (offset_of!(abi::UnitTable, record), *stored),
        (offset_of!(abi::UnitTable, record_size), module.i64(record.len() as u64)),
        (offset_of!(abi::UnitTable, rows), *table),
        (offset_of!(abi::UnitTable, api), *api(module, manifest.language)),
        (offset_of!(abi::UnitTable, dso), *dso_handle(module)),
        (offset_of!(abi::UnitTable, gather), gather.map_or(module.null(), |(handle, _)| handle)),
        (
            offset_of!(abi::UnitTable, is_hip),
            module.i64((manifest.language == Language::Hip).into()),
        ),
        (offset_of!(abi::UnitTable, is_relocatable), module.i64(glue.relocatable.into())),
        (offset_of!(abi::UnitTable, is_passive), module.i64(is_passive.into())),
    ] {
        fields[offset / 8] = value;
    }
    let unit = module.private_constant("__devshadow_unit", module.structure(&fields));
    let announce =
        Template(include_str!("announce.ll")).instantiate(module, &[("loaded", abi::UNIT_LOADED)]);
    glue.after_registration(announce, *unit);
    Ok(())
}

fn fill_row<'a>(
    cx: &mut Context,
    glue: &Glue,
    variable: &'a Variable,
    mut row: RegisteredVariable<'a>,
    by_clang: Option<existing::Registration>,
) -> Result<RegisteredVariable<'a>> {
    let module = cx.module;
    row.constant = variable.constant;
    match (variable.kind, by_clang) {
        (Kind::Device, Some(registration)) => {
            row.shadow = registration.shadow();
            row.register = false;
            registration.rename(module, &variable.symbol);
        }
        (Kind::Device, None) => {
            row.shadow = bind::shadow(cx, variable, glue.relocatable)?.unwrap_or(row.shadow)
        }
        (Kind::Managed, _) => {
            styles::check_managed(glue, variable)?;
            row.register = glue.language == Language::Cuda;
            let parts =
                managed::define(module, variable, glue.language, row.shadow, glue.relocatable);
            row.host = Some(*parts.slot);
            row.managed = Some((parts, variable));
        }
        (Kind::Pinned, _) => {
            row.host = Some(*pinned::storage(cx, variable, glue.relocatable)?);
        }
    }
    Ok(row)
}

fn api(module: Module, language: Language) -> Global {
    let reference = |name: &&str| {
        let name = format!("{}{name}", Dialect::of(language).prefix);
        let weak = || {
            module
                .add_function(&name, module.int(32).function(&[]))
                .set_linkage(Linkage::ExternalWeak)
        };
        *module.get(&name).unwrap_or_else(weak)
    };
    let functions: Vec<_> = abi::API_NAMES.iter().map(reference).collect();
    module.private_constant("__devshadow_api", module.ptr().constant_array(&functions))
}

fn dso_handle(module: Module) -> Global {
    let declare = || {
        module.declare_variable("__dso_handle", module.int(8), 0).set_visibility(Visibility::Hidden)
    };
    module.get("__dso_handle").unwrap_or_else(declare)
}

fn require_library(module: Module) {
    // Hidden, so that a shared library cannot leave it undefined either.
    let needed = module.declare_function(abi::LIBRARY_NEEDED, module.void().function(&[]));
    let reference = module
        .private_constant("__devshadow_needs_library", *needed.set_visibility(Visibility::Hidden));
    special_arrays::retain_in_link(module, &[reference]);
}
