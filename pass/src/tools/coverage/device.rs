//! The device's half: from clang's increments to slots in one array.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::manifest::{Language, Manifest, ROLE_PREFIX};
use devshadow_formats::outline::Entry;
use devshadow_formats::profile::{LAYOUT_ROLE, Layout, Profile, SLOTS_ROLE, Share};

use super::{harvest, naming};
use crate::device::counters::{Group, Hit, Slots, Spread};
use crate::device::placeholder::{Effect, Placeholder};
use crate::device::report::Checks;
use crate::ir::target::GLOBAL_SPACE;
use crate::ir::{names, special_arrays};
use crate::job::Context;
use crate::llvm::{Builder, Global, Linkage, Module, Value, version};
use crate::tool::DevicePass;

/// `void (i32 counter, i64 step)`, which stands for an increment.
const COUNT: Placeholder = Placeholder { prefix: "__devshadow_count", effect: Effect::Counts };

pub struct OnDevice {
    language: Language,
    /// Nothing before clang's profile data has been read, and if the module has nothing to count.
    profile: Option<DeviceProfile>,
}

impl OnDevice {
    pub fn new(language: Language) -> Self {
        Self { language, profile: None }
    }
}

impl DevicePass for OnDevice {
    fn before_pass(&mut self, cx: &mut Context, pass: &str) -> Result<bool> {
        if pass == version::PROFILE_LOWERING_PASS && self.profile.is_none() {
            self.profile = DeviceProfile::take_over(cx)?;
        }
        Ok(false)
    }

    fn after_inlining(&mut self, cx: &mut Context) -> bool {
        self.profile.as_mut().is_some_and(|profile| profile.lower(cx, self.language))
    }

    fn has_work(&self) -> bool {
        self.profile.is_some()
    }

    fn finish(&mut self, cx: &mut Context, _: &mut Checks) -> Result<Vec<Global>> {
        self.after_inlining(cx);
        harvest::erase(cx.module);
        let own = |role| cx.module.variable(format!("{ROLE_PREFIX}{role}"));
        Ok([SLOTS_ROLE, LAYOUT_ROLE].into_iter().filter_map(own).collect())
    }

    fn describe(&mut self, manifest: &mut Manifest) {
        if let Some(own) = self.profile.take() {
            manifest.profile = Some(own.profile);
        }
    }
}

struct DeviceProfile {
    profile: Profile,
    /// By a placeholder's number: its function and counter, and whether that is a test vector's.
    counters: Vec<(u32, u32, bool)>,
    outlines: Vec<Entry>,
}

impl DeviceProfile {
    /// Nothing if the module has nothing to count.
    fn take_over(cx: &mut Context) -> Result<Option<Self>> {
        let module = cx.module;
        // Even after an error clang goes on, and its own lowering would crash the backend.
        let harvest = harvest::read(cx).inspect_err(|_| harvest::erase(module))?;
        let mut counters = Vec::new();
        let mut numbers = HashMap::new();
        for increment in &harvest.increments {
            let key = (increment.function, increment.counter, increment.is_test_vector);
            let number = *numbers.entry(key).or_insert_with(|| {
                counters.push(key);
                counters.len() as u64 - 1
            });
            let arguments = [module.i32(number), increment.step];
            COUNT.insert(&Builder::before(increment.call), module.void(), &arguments);
        }
        harvest::erase(module);
        let mut profile = Profile {
            functions: harvest.functions,
            file_tables: harvest.file_table.into_iter().collect(),
            ..Profile::default()
        };
        if cx.job.is_device_only() {
            let unreadable = |error| Diagnostic::unreadable("clang's coverage data", &error);
            naming::start_paths_here(cx, &mut profile).map_err(unreadable)?;
        }
        // An outline alone is enough, so that all architectures of a unit have a profile or none has.
        let has_outline = harvest.outlines.iter().any(|it| matches!(it, Entry::File(_)));
        let has_code = has_outline || !profile.functions.is_empty();
        Ok(has_code.then_some(Self { profile, outlines: harvest.outlines, counters }))
    }

    /// Turns the placeholders into updates, once. Returns whether it did.
    fn lower(&mut self, cx: &Context, language: Language) -> bool {
        let module = cx.module;
        if !self.profile.layouts.is_empty() {
            return false;
        }
        if cx.options.atomic_counters {
            self.lower_plainly(module);
        } else {
            let as_hit = |it| COUNT.is_called_by(it).then(|| self.hit(it));
            let slots = Slots::plan(cx, language, module.functions(), as_hit);
            let (array, stride) = self.lay_out(module, &slots.groups, slots.copies);
            slots.emit(language, array, stride, Spread::Multiprocessor);
        }
        COUNT.erase_declarations(module);
        true
    }

    fn lower_plainly(&mut self, module: Module) {
        let groups: Vec<_> = (0..self.counters.len() as u32).map(Group::of_one).collect();
        let (array, _) = self.lay_out(module, &groups, 1);
        for call in COUNT.calls(module) {
            let Hit { counter, step, .. } = self.hit(call);
            Builder::before(call).atomic_add(module.offset(*array, u64::from(counter) * 8), step);
            call.erase_instruction();
        }
    }

    fn hit(&self, placeholder_call: Value) -> Hit {
        let operands = placeholder_call.operands();
        let counter = operands[0].as_integer().expect("`nomerge` keeps the number constant") as u32;
        // A bit that was set by mistake could not be cleared.
        Hit { counter, step: operands[1], may_be_derived: !self.counters[counter as usize].2 }
    }

    fn shares(&self, group: &Group) -> Vec<Share> {
        let share = |&(number, weight): &(u32, u64)| {
            let (function, counter, _) = self.counters[number as usize];
            Share { function, counter, weight }
        };
        group.counters.iter().map(share).collect()
    }

    /// Defines the array, with a slot for each group in each copy. Returns it and its stride.
    fn lay_out(&mut self, module: Module, groups: &[Group], copies: u32) -> (Global, u32) {
        let mut slots: Vec<_> = groups.iter().map(|group| self.shares(group)).collect();
        let named: HashSet<_> = slots.iter().flatten().map(|share| share.function).collect();
        let functions = (0..).zip(&self.profile.functions);
        let optimised_out =
            functions.filter(|(number, it)| it.counters > 0 && !named.contains(number));
        let shares = optimised_out.map(|(function, _)| Share { function, counter: 0, weight: 0 });
        slots.extend(Some(Vec::from_iter(shares)).filter(|shares| !shares.is_empty()));
        let stride = (slots.len().max(1) as u32).next_multiple_of(Slots::PER_LINE);
        let outlines = std::mem::take(&mut self.outlines);
        let id = names::hash(format!(
            "{slots:?}{outlines:?}{:?}",
            (&self.profile.functions, &self.profile.file_tables)
        ));
        let layout = Layout { id, copies, stride, slots, outlines };
        let define = |role, value| {
            let global =
                module.define_variable(format!("{ROLE_PREFIX}{role}"), value, GLOBAL_SPACE);
            global.set_linkage(Linkage::Internal).set_externally_initialized(true)
        };
        let array = define(SLOTS_ROLE, module.int(64).array(layout.size() / 8).zero());
        let id = define(LAYOUT_ROLE, module.i64(layout.id));
        special_arrays::keep_alive(module, &[array, id]);
        self.profile.layouts.push(layout);
        (array.set_alignment(Slots::PER_LINE * 8), stride)
    }
}
