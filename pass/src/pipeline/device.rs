//! The device side: choose variables, expose them, and write the manifest.

use std::collections::HashSet;

use devshadow_common::diagnostic::Result;
use devshadow_formats::Name;
use devshadow_formats::manifest::{Language, Manifest};

use crate::counters;
use crate::coverage::{self, DeviceProfile};
use crate::expose::{self, gather, indirect, ptx, repair};
use crate::invocation::{Context, cuid};
use crate::ir::markers::{self, Marker};
use crate::ir::special_arrays;
use crate::llvm::{Module, version};
use crate::manifest::{file, handover, in_image};
use crate::select::choose::{Choice, choose};
use crate::select::origin::{Definition, Origin, Origins};
use crate::select::protect::{self, Protection};

pub struct Device {
    language: Language,
    origins: Origins,
    protection: Protection,
    /// Symbols that an earlier run has dealt with.
    exposed: HashSet<Name>,
    profile: Option<DeviceProfile>,
}

impl Device {
    pub fn start(cx: &mut Context, language: Language) -> Result<Self> {
        markers::adopt_source_markers(cx.module)?;
        repair::unsuffixed_statics(cx.module);
        let earlier = in_image::load(cx.module)?;
        let variables = earlier.iter().flat_map(|(_, manifest)| &manifest.variables);
        Ok(Self {
            language,
            origins: Origins::at_start(cx.module, language, cx.job.starts_from_source()),
            protection: Protection::default(),
            exposed: variables.map(|variable| variable.symbol.as_str().into()).collect(),
            profile: None,
        })
    }

    pub fn before_pass(&mut self, cx: &mut Context, pass: &str) -> Result<()> {
        if pass == version::PROFILE_LOWERING_PASS && cx.options.coverage && self.profile.is_none() {
            let cuid = cuid::of_unit(cx);
            self.profile = DeviceProfile::take_over(cx, self.language, &cuid)?;
        }
        let has_changed = self.origins.update(cx.module, pass);
        for definition @ Definition { variable, name, origin } in self.origins.definitions() {
            // Most passes change no variable, and looking each up before each pass is slow.
            let was_seen = *origin == Origin::Pass && !has_changed;
            let is_safe = protect::holds(*variable) && (was_seen || self.protection.lists(name));
            if is_safe || self.exposed.contains(name) {
                continue;
            }
            if choose(definition, cx.options)?.is_some_and(|choice| !choice.maybe_source) {
                self.protection.protect(*variable, name.clone());
            }
        }
        Ok(())
    }

    pub fn lower_counters(&mut self, module: Module) -> bool {
        self.profile.as_mut().is_some_and(|profile| profile.lower(module, self.language))
    }

    pub fn finish(&mut self, cx: &mut Context) -> Result<Manifest> {
        let module = cx.module;
        self.lower_counters(module);
        if cx.options.coverage {
            coverage::erase_profile_data(module);
        }
        self.protection.lift(module);
        let choices = self.choose(cx)?;
        indirect::lower_declarations(cx, self.language)?;
        repair::illegal_declarations(module, self.language)?;

        let earlier = in_image::load(module)?.into_iter().next();
        let (stored, mut manifest) = match earlier {
            Some((stored, manifest)) => (Some(stored), manifest),
            None => (None, Manifest::new(self.language, module.source_name(), cuid::of_unit(cx))),
        };
        if self.profile.is_some() || choices.iter().any(|choice| !choice.maybe_source) {
            self.expose(cx, &choices, &mut manifest)?;
            in_image::store(module, &manifest, stored)?;
        } else {
            // Nothing but what clang could have made: the module stays as it is.
            manifest
                .variables
                .extend(choices.iter().map(|choice| expose::describe(choice, self.language, "")));
        }

        handover::leave(cx, &manifest)?;
        if let Some(path) = &cx.options.emit_manifest {
            file::write(path, &manifest)?;
        }
        Ok(manifest)
    }

    fn choose(&mut self, cx: &Context) -> Result<Vec<Choice>> {
        for function in cx.module.functions() {
            Marker::of(function)?;
        }
        let mut choices = Vec::new();
        self.origins.update(cx.module, "devshadow");
        for definition in self.origins.definitions() {
            if !self.exposed.contains(&definition.name) {
                choices.extend(choose(definition, cx.options)?);
            }
        }
        Ok(choices)
    }

    fn expose(
        &mut self,
        cx: &mut Context,
        choices: &[Choice],
        manifest: &mut Manifest,
    ) -> Result<()> {
        let module = cx.module;
        module.ensure_layout();
        if self.language == Language::Cuda {
            ptx::check_initializers(module, choices)?;
        }
        let globals: Vec<_> = choices.iter().map(|choice| choice.variable).collect();
        let batched: Vec<_> = choices
            .iter()
            .filter(|choice| choice.is_counter && !cx.options.atomic_counters)
            .map(|choice| choice.variable)
            .collect();
        special_arrays::release(module, &globals);
        counters::batch_atomic_adds(module, self.language, &batched);

        // All are described first: one variable's initialiser can be another's only use.
        let variables: Vec<_> = choices
            .iter()
            .map(|choice| expose::describe(choice, self.language, &manifest.cuid))
            .collect();
        let mut kept = Vec::new();
        for (choice, variable) in choices.iter().zip(variables) {
            kept.extend(expose::apply(choice, &variable, self.language)?);
            if !choice.maybe_source {
                cx.report.remark(|| {
                    let (name, symbol) = (variable.name.readable(), &variable.symbol);
                    format!(
                        "exposed {} variable `{name}` ({} bytes) as `{symbol}`",
                        variable.kind, variable.size
                    )
                });
            }
            self.exposed.insert(variable.symbol.as_str().into());
            manifest.variables.push(variable);
        }
        special_arrays::keep_alive(module, &kept);
        gather::add_if_worthwhile(module, manifest);
        if let Some(profile) = self.profile.take() {
            manifest.profile = Some(profile.into_manifest());
        }
        Ok(())
    }
}
