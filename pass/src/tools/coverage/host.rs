//! The host's half: the device's functions, as the host's front end would have described them.
//!
//! Their counters and data records are left to LLVM's own lowering, so they
//! have the format of whatever version is loaded.

use std::collections::BTreeMap;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::manifest::{Manifest, Variable};
use devshadow_formats::mapping::Mapping;
use devshadow_formats::profile::{Function, Profile, Record, Regions, SLOTS_ROLE, host_name};
use devshadow_formats::saved_run::Side;

use super::align::align;
use super::intrinsics::{INCREMENT, UNUSED_NAMES, VALUE_PROFILE};
use super::prepare::{self, unreadable};
use super::records::{self, FILE_TABLE};
use super::{mcdc, naming, outline, refuse};
use crate::ir::{names, special_arrays};
use crate::job::Context;
use crate::llvm::{Builder, Global, Linkage, Module, Value, Visibility, version};
use crate::tool::HostPass;

const ANCHOR: &str = "__devshadow_profile_anchor";

#[derive(Default)]
pub struct OnHost {
    /// Whether the pipeline has come to the pass that lowers counters.
    is_lowered: bool,
    profile: Option<HostProfile>,
}

impl HostPass for OnHost {
    fn before_pass(
        &mut self,
        cx: &mut Context,
        pass: &str,
        manifest: Option<&mut Manifest>,
    ) -> Result<()> {
        if pass != version::PROFILE_LOWERING_PASS || std::mem::replace(&mut self.is_lowered, true) {
            return Ok(());
        }
        let outlines = prepare::on(Side::Host, cx)?;
        outline::store_on_host(cx.module, &outlines)?;
        let device = manifest.and_then(|manifest| manifest.profile.as_mut());
        self.profile = device.map(|device| HostProfile::add(cx, device)).transpose()?;
        if cx.options.coverage {
            naming::tell_host_statics_apart(cx.module).map_err(unreadable)?;
        }
        Ok(())
    }

    fn host_half(&mut self, cx: &mut Context, variable: &Variable) -> Result<Option<Value>> {
        match &self.profile {
            _ if !variable.has_role(SLOTS_ROLE) => Ok(None),
            Some(profile) => Ok(Some(profile.table(cx.module))),
            None => {
                fail!("the device code has profile counters, but the host code is not being profiled"; "compile with the flags of `devshadow flags --coverage`")
            }
        }
    }
}

struct HostProfile {
    /// For each function, how many of its counters are not those of test vectors.
    own_counters: Vec<u32>,
}

impl HostProfile {
    fn add(cx: &Context, stored: &mut Profile) -> Result<Self> {
        let module = cx.module;
        refuse::on_host(module)?;
        naming::start_paths_here(cx, stored).map_err(unreadable)?;
        let mut profile = stored.clone();
        naming::tell_namesakes_apart(&mut profile).map_err(unreadable)?;
        let mut own_counters = Vec::new();
        let anchor =
            module.add_function(ANCHOR, module.void().function(&[])).set_linkage(Linkage::Internal);
        let body = Builder::starting(anchor);
        let mut unused_names = special_arrays::elements(module, UNUSED_NAMES);
        let mut retained = Vec::new();
        for (index, function) in aligned_with_host(module, &profile.functions).iter().enumerate() {
            let name = module.private_constant(
                format!("__profn_devshadow.{index}"),
                module.bytes(function.name.as_bytes()),
            );
            let vectors = mcdc::test_vectors(function.regions.as_ref())?.min(function.counters);
            own_counters.push(function.counters - vectors);
            if function.counters == 0 {
                unused_names.push(*name);
            } else {
                mention(&body, name, function, vectors);
            }
            retained.extend(define_record(module, function));
        }
        body.ret(None);
        for table in &profile.file_tables {
            let global = module.private_constant(FILE_TABLE, module.bytes(&table.0));
            retained.push(global.set_section("__llvm_covmap").set_alignment(8));
        }
        special_arrays::retain_in_link(module, &retained);
        special_arrays::set_elements(module, UNUSED_NAMES, &unused_names);
        if let Some(names) = module.variable(UNUSED_NAMES) {
            names.set_linkage(Linkage::Internal).set_constant(true);
        }
        Ok(Self { own_counters })
    }

    /// A [`HostCounters`](devshadow_formats::profile::HostCounters).
    fn table(&self, module: Module) -> Value {
        module.function(ANCHOR).into_iter().for_each(Global::erase);
        let lowered = |kind, index| {
            module
                .variable(format!("__prof{kind}_devshadow.{index}"))
                .map_or(module.null(), |it| *it)
        };
        let function = |(index, &own): (usize, &u32)| {
            module.structure(&[lowered("c", index), lowered("bm", index), module.i64(own.into())])
        };
        let functions = Vec::from_iter(self.own_counters.iter().enumerate().map(function));
        let ty = functions.first().map_or(module.ptr(), |function| function.ty());
        let bias = |name| {
            let declare = || {
                let weak = module.declare_variable(name, module.int(64), 0);
                weak.set_linkage(Linkage::ExternalWeak).set_visibility(Visibility::Hidden)
            };
            *module.get(name).unwrap_or_else(declare)
        };
        let fields = [
            *module.private_constant("__devshadow_functions", ty.constant_array(&functions)),
            bias("__llvm_profile_counter_bias"),
            bias("__llvm_profile_bitmap_bias"),
        ];
        *module.private_constant("__devshadow_counters", module.structure(&fields))
    }
}

/// One increment is enough for the lowering to make all of a function's counters.
fn mention(body: &Builder, name: Global, function: &Function, vectors: u32) {
    let module = name.module();
    let (hash, counters) =
        (module.i64(function.hash), module.i32((function.counters - vectors).into()));
    body.call_external(INCREMENT, module.void(), &[*name, hash, counters, module.i32(0)]);
    if vectors > 0 {
        body.call_external(
            mcdc::PARAMETERS,
            module.void(),
            &[*name, hash, module.i32(vectors.into())],
        );
    }
    for (kind, &sites) in (0..).zip(&function.value_sites).filter(|(_, sites)| **sites > 0) {
        let last_site = module.i32(u64::from(sites) - 1);
        body.call_external(
            VALUE_PROFILE,
            module.void(),
            &[*name, hash, module.i64(0), module.i32(kind), last_site],
        );
    }
}

fn define_record(module: Module, function: &Function) -> Option<Global> {
    let (name_hash, regions) = (names::hash(&function.name), function.regions.clone()?);
    let record = Record { name_hash, function_hash: function.hash, regions };
    let global =
        module.define_variable(records::own_name(&record), module.bytes(&record.encode()), 0);
    Some(
        global
            .set_constant(true)
            .set_section("__llvm_covfun")
            .set_alignment(8)
            .share_within_binary(),
    )
}

/// Aligns the regions of each function's forms, and rewrites the host's record if it is among them.
fn aligned_with_host(module: Module, functions: &[Function]) -> Vec<Function> {
    let mut functions = functions.to_vec();
    let mut forms: BTreeMap<Name, Vec<&mut Regions>> = BTreeMap::new();
    for function in functions.iter_mut().filter(|function| function.counters > 0) {
        forms.entry(host_name(&function.name)).or_default().extend(&mut function.regions);
    }
    for (name, device_forms) in forms {
        let global = module.variable(records::clangs_name(names::hash(name)));
        let mut on_host = global.and_then(records::decode);
        let mut forms: Vec<_> = device_forms
            .into_iter()
            .chain(on_host.as_mut().map(|record| &mut record.regions))
            .collect();
        let mappings: devshadow_formats::Result<Vec<_>> =
            forms.iter().map(|regions| Mapping::decode(&regions.encoded)).collect();
        // Each form's own view is right even so.
        let Ok(mut mappings) = mappings else { continue };
        if align(&mut mappings) {
            forms
                .iter_mut()
                .zip(mappings)
                .for_each(|(regions, mapping)| regions.encoded = mapping.encode());
            if let Some((global, record)) = global.zip(on_host) {
                global.rebuild(module.bytes(&record.encode()), 0);
            }
        }
    }
    functions
}
