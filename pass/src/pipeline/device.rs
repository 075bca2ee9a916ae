//! A device module's way through the pipeline: select, expose, and write the manifest.

use std::collections::{BTreeSet, HashSet};
use std::mem;

use devshadow_common::diagnostic::Result;
use devshadow_formats::Name;
use devshadow_formats::annotation::{Annotation, Stream};
use devshadow_formats::manifest::{Language, Manifest, StackGrowth, Variable};

use super::additions::Additions;
use super::counters::Counters;
use crate::device::report::{self, Checks};
use crate::device::{append, resources};
use crate::ir::helpers::Hidden;
use crate::ir::markers::{self, Marker};
use crate::ir::{images, special_arrays, target, warp_sync};
use crate::job::{Context, cuid};
use crate::llvm::{Global, Module, Spares};
use crate::tool::{DevicePass, Tools};
use crate::variables::expose::assembly::Assembly;
use crate::variables::expose::sign::Signs;
use crate::variables::expose::{
    self, Described, adopt, annotate, gather, indirect, ptx, repair, stream,
};
use crate::variables::manifest::{file, handover, in_image};
use crate::variables::select::choose::{
    Choice, choose, declared_streams, is_exposed_by_default, refuse_inline_managed,
    why_not_included,
};
use crate::variables::select::constructors;
use crate::variables::select::libraries::Libraries;
use crate::variables::select::origin::{Definition, Origin, Origins};
use crate::variables::select::protect::{self, Protection};

pub struct Device {
    language: Language,
    /// The target's name, if it is one on which nothing can be exposed.
    unsupported: Option<String>,
    origins: Origins,
    libraries: Libraries,
    helpers: Hidden,
    /// Whether every variable has been looked at since the last change to them.
    is_protected: bool,
    protection: Protection,
    /// The CUIDs of the manifests that are this module's own. Any other came with a library.
    own_cuids: HashSet<String>,
    /// Symbols that need no exposing: an earlier run, or a library's, has dealt with them.
    exposed: HashSet<Name>,
    streams: BTreeSet<Name>,
    additions: Additions,
    counters: Counters,
    checks: Checks,
    tools: Tools,
    /// Those of the tools that are asked for.
    passes: Vec<Box<dyn DevicePass>>,
    has_had_a_pass: bool,
    spares: Spares,
}

impl Device {
    pub fn start(
        cx: &mut Context,
        tools: Tools,
        language: Language,
        unsupported: Option<String>,
    ) -> Result<Self> {
        let (module, from_source) = (cx.module, cx.job.starts_from_source());
        markers::adopt_source_markers(module)?;
        if unsupported.is_none() {
            repair::unsuffixed_statics(module);
        }
        let (mut checks, mut passes) = (Checks::default(), Vec::new());
        for tool in tools.iter().filter(|tool| tool.is_asked_for(cx.options)) {
            log::debug!(
                "{}: the tool `{}` instruments device code",
                module.source_name(),
                tool.name()
            );
            passes.push(tool.start_on_device(cx, language, &mut checks)?);
        }
        let from_libraries = from_source.then(|| Libraries::read(cx.job)).transpose()?;
        if language == Language::Cuda && cx.job.is_clang() && !cx.job.is_optimising() {
            warp_sync::bar_if_recursive(module);
        }
        let mut own = in_image::load(module)?;
        own.retain(|(_, manifest)| !from_source || manifest.source == module.source_name());
        Ok(Self {
            language,
            unsupported,
            origins: Origins::at_start(
                module,
                language,
                from_libraries.as_ref().map(|it| &it.variables),
            ),
            libraries: from_libraries.unwrap_or_default(),
            helpers: Hidden::default(),
            is_protected: false,
            protection: Protection::default(),
            own_cuids: own.iter().map(|(_, manifest)| manifest.cuid.clone()).collect(),
            exposed: own
                .iter()
                .flat_map(|(_, own)| &own.variables)
                .map(|variable| variable.symbol.as_str().into())
                .collect(),
            streams: BTreeSet::new(),
            additions: Additions::at_start(module, cx.job),
            counters: Counters::new(language),
            checks,
            tools,
            passes,
            has_had_a_pass: false,
            spares: Spares::reserve(module, || images::kernels(module)),
        })
    }

    /// Returns whether the code of a function has changed.
    pub fn before_pass(&mut self, cx: &mut Context, pass: &str) -> Result<bool> {
        // The tools may have changed code in `start`, which could not say so.
        let mut has_changed =
            !mem::replace(&mut self.has_had_a_pass, true) && !self.passes.is_empty();
        for tool in &mut self.passes {
            has_changed |= tool.before_pass(cx, pass)?;
        }
        let may_instrument = !["devshadow", "VerifierPass"].contains(&pass);
        has_changed |= self.libraries.link_hooks(cx.module)?
            | report::take_requests(cx, &mut self.checks)?
            | (may_instrument && self.helpers.hide(cx.module));
        if !self.origins.is_current(cx.module) {
            self.take_in_new_variables(cx.module)?;
        }
        self.origins.note_next_pass(pass);
        let is_protected = mem::replace(&mut self.is_protected, true);
        for definition @ Definition { variable, name, origin } in self.origins.definitions() {
            // Most passes change no variable, and looking each up before each pass is slow.
            let was_seen = *origin == Origin::Pass && is_protected;
            let is_safe = protect::holds(*variable) && (was_seen || self.protection.lists(name));
            if is_safe || self.exposed.contains(name) {
                continue;
            }
            if let Some(choice) = choose(definition, cx.options)?.filter(|it| !it.maybe_source) {
                self.counters.note(cx, &choice);
                self.protection.protect(*variable, name.clone());
                self.streams.extend(choice.is_stream.then(|| name.clone()));
            }
        }
        let defined = self.streams.iter().filter_map(|name| cx.module.variable(name));
        for stream in defined.chain(declared_streams(cx.module, cx.options)?) {
            has_changed |= append::replace_stores(stream)?;
        }
        Ok(self.unsupported.is_none() && self.counters.update(cx, &self.protection)? || has_changed)
    }

    pub fn wants_to_simplify(&self) -> bool {
        self.checks.is_used()
    }

    pub fn simplify(&self, function: Global) -> bool {
        let has_changed = self.passes.iter().fold(false, |any, tool| any | tool.simplify(function));
        has_changed | report::erase_needless(function)
    }

    pub fn after_inlining(&mut self, cx: &mut Context) -> bool {
        self.unsupported.is_none()
            && self
                .passes
                .iter_mut()
                .fold(self.counters.lower(cx), |any, it| any | it.after_inlining(cx))
    }

    /// A pass may have linked in a library, whose source has markers too.
    fn take_in_new_variables(&mut self, module: Module) -> Result<()> {
        markers::adopt_source_markers(module)?;
        self.origins.update(module);
        self.is_protected = false;
        Ok(())
    }

    /// Returns the manifest, unless the target is unsupported.
    pub fn finish(&mut self, cx: &mut Context) -> Result<Option<Manifest>> {
        let module = cx.module;
        self.libraries.link_hooks(module)?;
        report::take_requests(cx, &mut self.checks)?;
        self.checks.note_last_pass();
        let mut of_tools = Vec::new();
        for tool in self.passes.iter_mut().filter(|_| self.unsupported.is_none()) {
            of_tools.extend(tool.finish(cx, &mut self.checks)?.into_iter().map(Choice::plain));
        }
        self.helpers.restore(module);
        self.protection.lift(module);
        let (own, libraries): (Vec<_>, Vec<_>) = in_image::load(module)?
            .into_iter()
            .partition(|(_, manifest)| self.own_cuids.contains(&manifest.cuid));
        let adopted = self.adopt(module, libraries)?;
        let mut choices = self.choose(cx)?;
        let has_work = self.passes.iter().any(|tool| tool.has_work())
            || self.checks.is_used()
            || !adopted.is_empty()
            || choices.iter().any(|choice| !choice.maybe_source);

        // A module that was linked from several has a manifest from each. The first takes what is new.
        let mut own = own.into_iter();
        let (stored, mut manifest) = match own.next() {
            Some((stored, manifest)) => (Some(stored), manifest),
            None => (None, Manifest::new(self.language, module.source_name(), cuid::of_unit(cx))),
        };
        if let Some(target) = &self.unsupported {
            let chosen = choices.iter().find(|choice| !choice.maybe_source);
            let variable = chosen.map(|choice| choice.variable).or(markers::first_exposing(module));
            if has_work || variable.is_some() {
                return target::refuse(target, variable.map(|variable| variable.name()));
            }
        }
        let left = if has_work { self.left_alone(&choices) } else { Vec::new() };
        let is_dense = self.checks.is_used() || self.passes.iter().any(|tool| tool.is_dense());
        self.additions.note(module, cx.job, &self.origins, &choices);
        if self.language == Language::Cuda && (has_work || cx.job.compiles_gpu_source()) {
            constructors::refuse_on_cuda(module)?;
        }
        let signs = Signs::new(cx.job, &choices);
        let streams = stream::lower(cx, self.language, &mut choices, &signs)?;
        choices.extend(of_tools);
        choices.extend(mem::take(&mut self.checks).lower(cx, self.language).map(Choice::plain));
        if self.unsupported.is_none() {
            choices.iter().for_each(|choice| self.counters.note(cx, choice));
            self.counters.finish(cx)?;
            indirect::lower_declarations(cx, self.language)?;
            repair::illegal_declarations(module, self.language)?;
            repair::launched_declarations(module);
        }
        if has_work {
            self.expose(cx, &choices, &signs, streams, adopted, &mut manifest)?;
            let added = self.additions.globals(module, &manifest);
            let growth = resources::preserve(cx, self.language, added, is_dense);
            manifest.stack = StackGrowth::most(manifest.stack.into_iter().chain(growth));
            in_image::note_left_alone(module, self.language, left);
            in_image::store(module, &manifest, stored)?;
            self.own_cuids.insert(manifest.cuid.clone());
        } else {
            // Nothing but what clang could have made: the module stays as it is.
            let described =
                choices.iter().map(|choice| expose::describe(choice, self.language, ""));
            manifest.variables.extend(described);
        }
        warp_sync::forget(module);
        self.spares.settle_bounds(module);

        let mut listed: HashSet<_> =
            manifest.variables.iter().map(|it| it.symbol.clone()).collect();
        for (_, mut other) in own {
            for variable in
                other.variables.into_iter().filter(|it| listed.insert(it.symbol.clone()))
            {
                manifest.annotations.extend(other.annotations.remove_entry(&variable.symbol));
                manifest.variables.push(variable);
            }
        }
        handover::leave(cx, &manifest)?;
        if let Some(path) = &cx.options.emit_manifest {
            file::write(path, &manifest)?;
        }
        Ok(self.unsupported.is_none().then_some(manifest))
    }

    fn adopt(
        &mut self,
        module: Module,
        libraries: Vec<(Global, Manifest)>,
    ) -> Result<Vec<Described>> {
        let mut adopted = Vec::new();
        for (record, library) in libraries {
            self.tools.iter().try_for_each(|tool| tool.check_library(&library))?;
            adopted.extend(adopt::from_manifest(record, library));
        }
        self.take_in_new_variables(module)?;
        adopted.extend(
            self.origins.definitions().iter().filter_map(adopt::hip_managed).map(|it| (None, it)),
        );
        // A library can be linked twice, and its manifest lists its managed pairs too.
        adopted.retain(|(_, variable)| self.exposed.insert(variable.symbol.as_str().into()));
        Ok(adopted)
    }

    fn choose(&self, cx: &mut Context) -> Result<Vec<Choice>> {
        for function in cx.module.functions() {
            Marker::of(function)?;
        }
        for refusal in
            self.origins.definitions().iter().filter_map(|it| why_not_included(it, cx.options))
        {
            cx.report.warn(refusal.message, "take it out of `include=`");
        }
        let definitions = self.origins.definitions().iter();
        let open = definitions.filter(|definition| !self.exposed.contains(&definition.name));
        let choices = open.filter_map(|definition| choose(definition, cx.options).transpose());
        let choices = choices.collect::<Result<Vec<_>>>()?;
        if cx.job.is_relocatable() == Some(false) {
            choices.iter().try_for_each(refuse_inline_managed)?;
        }
        Ok(choices)
    }

    /// The passes' variables that "ignore" or `exclude=` kept from being chosen.
    fn left_alone(&self, choices: &[Choice]) -> Vec<Name> {
        let chosen: HashSet<_> = choices.iter().map(|choice| choice.variable).collect();
        let is_left = |it: &&Definition| {
            is_exposed_by_default(it)
                && !chosen.contains(&it.variable)
                && !self.exposed.contains(&it.name)
        };
        self.origins.definitions().iter().filter(is_left).map(|it| it.name.clone()).collect()
    }

    fn expose(
        &mut self,
        cx: &mut Context,
        choices: &[Choice],
        signs: &Signs,
        streams: Vec<(usize, Stream)>,
        adopted: Vec<Described>,
        manifest: &mut Manifest,
    ) -> Result<()> {
        let (module, language) = (cx.module, self.language);
        let (mut annotations, mut variables): (Vec<_>, Vec<_>) = adopted.into_iter().unzip();
        module.ensure_layout();
        if language == Language::Cuda {
            ptx::check_initializers(module, choices)?;
        }
        let assembly = Assembly::of(module, language);
        special_arrays::release(module, &Vec::from_iter(choices.iter().map(|it| it.variable)));

        let mut old_names = Vec::from_iter(variables.iter().map(|it| it.symbol.as_str().into()));
        let mut kept = Vec::new();
        for variable in &mut variables {
            kept.extend(adopt::settle(module, variable, language, &manifest.cuid)?);
        }
        let adopted = variables.len();
        // All are described first: one variable's initialiser can be another's only use.
        for choice in choices {
            let (mut variable, name) =
                (expose::describe(choice, language, &manifest.cuid), choice.variable.name());
            variable.unused &= !assembly.mentions(&name);
            annotations.push(annotate::variable(choice.variable, &mut variable, signs)?);
            variables.push(variable);
            old_names.push(name);
        }
        for (choice, stream) in streams {
            annotations[adopted + choice] =
                Some(Annotation { stream: Some(stream), ..Annotation::default() });
        }
        for (variable, annotation) in variables.iter().zip(annotations) {
            manifest.annotations.extend(annotation.map(|it| (variable.symbol.clone(), it)));
        }
        assembly.follow(old_names.into_iter().zip(&variables))?;
        for (choice, variable) in choices.iter().zip(&variables[adopted..]) {
            kept.extend(expose::apply(choice, variable, language)?);
        }
        special_arrays::keep_alive(module, &kept);

        for variable in variables.iter().filter(|variable| !variable.maybe_source) {
            let Variable { name, symbol, kind, size, .. } = variable;
            cx.report.remark(|| {
                format!(
                    "exposed {kind} variable `{}` ({size} bytes) as `{symbol}`",
                    name.readable()
                )
            });
        }
        self.exposed.extend(variables.iter().map(|variable| variable.symbol.as_str().into()));
        manifest.variables.extend(variables);
        gather::add_if_worthwhile(module, manifest);
        self.passes.iter_mut().for_each(|tool| tool.describe(manifest));
        Ok(())
    }
}
