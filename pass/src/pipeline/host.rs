//! A host module's way through the pipeline: read the manifest, make shadows, and register them.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_formats::Name;
use devshadow_formats::manifest::{Kind, Manifest, Variable};

use crate::ir::markers::{self, Marker};
use crate::ir::{images, special_arrays};
use crate::job::{Context, rerun};
use crate::llvm::Global;
use crate::tool::{HostPass, Tools};
use crate::variables::glue::{self, Glue, entries};
use crate::variables::manifest::incoming;
use crate::variables::register::{self, RECORD_NAME};
use crate::variables::shadow::{managed, own, pinned, strays};

pub struct Host {
    /// Nothing if there is nothing to register, or an earlier run has registered it.
    manifest: Option<Manifest>,
    tools: Vec<Box<dyn HostPass>>,
    /// Decided at the start, because AddressSanitizer later changes the globals that show it.
    is_relocatable: bool,
    /// Managed and pinned variables whose host namesake has been looked at, and whether that may be defined elsewhere.
    taken_over: HashMap<Name, bool>,
}

impl Host {
    pub fn start(cx: &mut Context, all_tools: Tools) -> Result<Self> {
        markers::adopt_source_markers(cx.module)?;
        strays::remove(cx);
        let tools = all_tools.iter().filter_map(|tool| tool.start_on_host(cx)).collect();
        entries::check_managed_can_register(cx.module)?;
        let records = images::records(cx.module, RECORD_NAME);
        let registered =
            records.map_err(|error| Diagnostic::unreadable("the host module", &error))?;
        let mut manifest = incoming::load(cx, all_tools, !registered.is_empty())?;
        if let Some((_, earlier)) = registered.first() {
            manifest.take().map_or(Ok(()), |manifest| check_same(earlier, &manifest))?;
        }
        // Any other unit compiles to the same bytes as without the plugin.
        if let Some(cuid) = cx.job.cuid().filter(|_| manifest.is_some() || rerun::nvcc().is_some())
        {
            glue::make_module_id_unique(cx.module, cuid);
        }
        // Without its image, a whole-program HIP unit looks like a relocatable one.
        let is_relocatable = manifest.is_some()
            && cx.job.is_relocatable() != Some(false)
            && Glue::in_module(cx.module).is_some_and(|glue| glue.relocatable);
        let mut host = Self { manifest, tools, is_relocatable, taken_over: HashMap::new() };
        host.prepare(cx)?;
        Ok(host)
    }

    pub fn before_pass(&mut self, cx: &mut Context, pass: &str) -> Result<()> {
        self.tools
            .iter_mut()
            .try_for_each(|tool| tool.before_pass(cx, pass, self.manifest.as_mut()))
    }

    pub fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.prepare(cx)?;
        let Some(manifest) = self.manifest.take() else {
            return Ok(());
        };
        let glue = match Glue::in_module(cx.module) {
            Some(glue) => Glue { relocatable: self.is_relocatable, ..glue },
            None => match register::create_glue(cx, &manifest)? {
                Some(glue) => glue,
                None => return Ok(()),
            },
        };
        if glue.language != manifest.language {
            fail!("the manifest is for {}, but the host module is {}", manifest.language, glue.language; "give it the manifest of its own device module");
        }
        let in_doubt = manifest.variables.iter();
        let in_doubt =
            in_doubt.filter(|variable| self.taken_over.get(&variable.name) == Some(&true));
        let in_doubt: Vec<_> = in_doubt.cloned().collect();
        register::register(cx, &glue, manifest, &mut self.tools)?;
        own::warn_at_start(cx.module, &in_doubt);
        Ok(())
    }

    /// Keeps the optimiser from trusting host accesses to variables that the device shares.
    /// It runs before the first pass, and again at the end for what passes have added.
    fn prepare(&mut self, cx: &mut Context) -> Result<()> {
        let module = cx.module;
        let variables = self.manifest.iter().flat_map(|manifest| &manifest.variables);
        let variables: HashMap<&Name, &Variable> =
            variables.map(|variable| (&variable.name, variable)).collect();
        let mut to_redirect = Vec::new();
        let mut pinned = Vec::new();
        for global in module.variables() {
            let marker = Marker::of(global)?;
            if marker == Some(Marker::Ignore) || marker.is_none() && variables.is_empty() {
                continue;
            }
            let name = global.name();
            let variable = variables.get(&name).copied();
            if let Some(variable) = variable.filter(|variable| variable.kind != Kind::Device)
                && let Entry::Vacant(unseen) = self.taken_over.entry(name.clone())
            {
                unseen.insert(own::check_takeover(cx, global, variable)?);
            }
            match kind(global, &name, marker, variable)? {
                Some(Kind::Managed) => to_redirect.push((global, variable)),
                Some(Kind::Pinned) if variable.is_some() && !global.is_declaration() => {
                    pinned.push(global)
                }
                Some(Kind::Device)
                    if variable.is_some_and(|variable| !variable.maybe_source)
                        && !global.is_declaration() =>
                {
                    global.exempt_from_sanitizers();
                }
                _ => {}
            }
        }
        pinned::protect(&pinned);
        special_arrays::keep_alive(module, &pinned);
        managed::redirect_all(module, &to_redirect)
    }
}

/// The kind of a host global, on which its marker and the manifest must agree.
fn kind(
    global: Global,
    name: &Name,
    marker: Option<Marker>,
    variable: Option<&Variable>,
) -> Result<Option<Kind>> {
    let marked = marker.and_then(Marker::kind).filter(|&kind| kind != Kind::Device);
    let Some(marked) = marked else {
        return Ok(variable.map(|variable| variable.kind));
    };
    let shown = name.readable();
    if name.starts_with("_ZZ") {
        fail!("`{shown}` is local to a function that runs on the host, and cannot be {marked}"; "move it to namespace scope, or into a `__device__` function");
    }
    match variable {
        Some(variable) if variable.kind != marked => {
            fail!("`{shown}` is {marked} on the host, but {} on the device", variable.kind; "give it one kind in all its declarations")
        }
        None if marked == Kind::Managed && !global.is_declaration() => {
            fail!("managed variable `{shown}` is defined on the host, but the device code lacks it"; "define it in CUDA or HIP source that both sides compile")
        }
        _ => Ok(Some(marked)),
    }
}

fn check_same(earlier: &Manifest, new: &Manifest) -> Result<()> {
    let key = |variable: &Variable| (variable.symbol.clone(), variable.size, variable.kind);
    let ours = |manifest: &Manifest| -> HashSet<_> {
        manifest.variables.iter().filter(|variable| !variable.maybe_source).map(key).collect()
    };
    let listed: HashSet<_> = earlier.variables.iter().map(key).collect();
    let offered: HashSet<_> = new.variables.iter().map(key).collect();
    if !ours(new).is_subset(&listed) || !ours(earlier).is_subset(&offered) {
        fail!("this host module was already rewritten for other device variables"; "start again from the host module as clang emitted it");
    }
    Ok(())
}
