//! The unit's table: what is registered from it, and what the run-time library reads in it.
//!
//! The layouts are those of [`devshadow_formats::abi`].

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::annotation::Annotated;
use devshadow_formats::channel::CONTROL_PREFIX;
use devshadow_formats::manifest::{Kind, Language, Variable};
use devshadow_formats::{abi, finding, record};

use super::rows::{self, Row};
use super::styles;
use crate::coverage::HostProfile;
use crate::glue::{Glue, existing};
use crate::invocation::Context;
use crate::ir::special_arrays;
use crate::ir::target::Dialect;
use crate::ir::template::Template;
use crate::llvm::{Global, Linkage, Module, Visibility};
use crate::shadow::{bind, managed, pinned};

pub const RECORD_NAME: &str = "__devshadow_record";

/// For the profile's slots and layout, and for the gather kernel.
const OTHER_SHADOWS: u64 = 3;

pub fn register(
    cx: &mut Context,
    glue: &Glue,
    mut manifest: Annotated,
    profile: Option<HostProfile>,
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
    if manifest.profile.is_none() && manifest.variables.iter().all(is_unmentioned_source) {
        return Ok(());
    }

    let pinned = manifest.variables.iter().filter(|variable| variable.kind == Kind::Pinned);
    existing::remove(module, pinned.filter_map(|variable| by_clang.remove(&variable.name)));

    // The runtime only compares shadows, so one byte will do for those that no code names.
    let bytes = module.int(8).array(manifest.variables.len() as u64 + OTHER_SHADOWS);
    let spare = module.internal_variable("__devshadow_shadows", bytes.zero());
    let mut spare_shadows = (0..).map(|index| module.offset(*spare, index));
    let mut spare_shadow = || spare_shadows.next().expect("the range is endless");
    let mut rows = Vec::new();
    for variable in &manifest.variables {
        let row = Row::new(spare_shadow(), &variable.symbol, variable.image_size());
        rows.push(fill_row(cx, glue, variable, row, by_clang.remove(&variable.name))?);
    }
    if let Some(profile) = &manifest.profile {
        rows.push(Row::new(spare_shadow(), &profile.slots_symbol, profile.slots_size()));
        rows.push(Row::new(spare_shadow(), &profile.layout_symbol, 8));
    }
    let gather = manifest.gather.as_deref().map(|symbol| (spare_shadow(), symbol));
    let table = rows::table(module, &rows);
    styles::emit(glue, table, &rows, gather);

    let has = |kind| manifest.variables.iter().any(|variable| variable.kind == kind);
    if has(Kind::Managed) {
        glue.register_first();
    }
    let needs_library = has(Kind::Pinned)
        || profile.is_some()
        || manifest.variables.iter().any(finding::is_mailbox);
    if needs_library {
        require_library(module);
    }
    let is_passive = !needs_library
        && manifest.stack.is_none()
        && !manifest.variables.iter().any(|it| it.name.starts_with(CONTROL_PREFIX));
    let record = record::encode_annotated(&manifest)
        .map_err(|error| Diagnostic::unreadable("the host module", &error))?;
    let stored = module.private_constant(RECORD_NAME, module.bytes(&record));
    stored.set_section(record::HOST_SECTION).set_alignment(1).exempt_from_sanitizers();
    let (counters, profile_fields) = profile.map(|profile| profile.tables(module)).unzip();
    let mut fields = vec![
        module.i64(match counters {
            Some(_) => 2,
            None if is_passive => 3,
            None => 1,
        }),
        *stored,
        module.i64(record.len() as u64),
        *table,
        *api(module, manifest.language),
        *dso_handle(module),
        gather.map_or(module.null(), |(handle, _)| handle),
        counters.unwrap_or(module.null()),
        module.i64(glue.relocatable.into()),
    ];
    fields.extend(profile_fields.into_iter().flatten());
    fields.extend(is_passive.then(|| module.i64((manifest.language == Language::Hip).into())));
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
    mut row: Row<'a>,
    by_clang: Option<existing::Registration>,
) -> Result<Row<'a>> {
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
