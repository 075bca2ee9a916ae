//! The device's half: from clang's increments to slots in one array.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_formats::manifest::Language;
use devshadow_formats::outline::Entry;
use devshadow_formats::profile::{Layout, Profile, Share};

use super::{harvest, naming};
use crate::counters::{Budgets, Destination, Group, Hit, Planned, Row, Sharing, Stops};
use crate::invocation::{Context, Job};
use crate::ir::target::{Dialect, GLOBAL_SPACE, make_visible};
use crate::ir::{names, special_arrays};
use crate::llvm::{Builder, Global, Module, Value};

/// Stands for an increment while functions are inlined and simplified.
const PLACEHOLDER: &str = "__devshadow_count";

/// It must run exactly as often as written, but should cost the optimiser no other freedom.
const DECLARATION: &str = r#"declare void @__devshadow_count(i32, i64) nocallback nofree nomerge nosync
    nounwind willreturn memory(inaccessiblemem: readwrite) "call-inline-cost"="0""#;

/// About one for each multiprocessor of a large GPU.
const COPIES: usize = 128;

/// A unit with many slots has fewer copies, so that they take at most 8 MiB.
const MOST_SLOTS: usize = 1 << 20;

/// Each copy starts a 128-byte line of its own.
const SLOTS_PER_LINE: u32 = 16;

pub struct DeviceProfile {
    profile: Profile,
    /// By a placeholder's number: its function and counter, and whether that is a test vector's.
    counters: Vec<(u32, u32, bool)>,
    is_atomic: bool,
    outlines: Vec<Entry>,
}

impl DeviceProfile {
    /// Nothing if the module has nothing to count.
    pub fn take_over(cx: &mut Context, language: Language, cuid: &str) -> Result<Option<Self>> {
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
            let declare = || module.link_declaration(PLACEHOLDER, DECLARATION);
            let placeholder = module.function(PLACEHOLDER).unwrap_or_else(declare);
            Builder::before(increment.call)
                .call(placeholder, &[module.i32(number), increment.step]);
        }
        harvest::erase(module);
        let symbol =
            |role| format!("__devshadow_{role}{}{cuid}", Dialect::of(language).static_infix);
        let mut profile = Profile {
            slots_symbol: symbol("slots"),
            layout_symbol: symbol("layout"),
            functions: harvest.functions,
            layouts: Vec::new(),
            file_tables: harvest.file_table.into_iter().collect(),
        };
        if cx.job.is_device_only() {
            let unreadable = |error| Diagnostic::unreadable("clang's coverage data", &error);
            naming::start_paths_here(cx, &mut profile).map_err(unreadable)?;
        }
        // An outline alone is enough, so that all architectures of a unit have a profile or none has.
        let has_outline = harvest.outlines.iter().any(|it| matches!(it, Entry::File(_)));
        let has_code = has_outline || !profile.functions.is_empty();
        Ok(has_code.then_some(Self {
            profile,
            outlines: harvest.outlines,
            counters,
            is_atomic: cx.options.atomic_counters,
        }))
    }

    /// Turns the placeholders into updates, once. Returns whether it did.
    pub fn lower(&mut self, module: Module, language: Language, job: &Job) -> bool {
        if !self.profile.layouts.is_empty() {
            return false;
        }
        if self.is_atomic {
            self.lower_plainly(module, language)
        } else {
            self.lower_batched(module, language, job)
        }
        module.function(PLACEHOLDER).into_iter().for_each(Global::erase);
        true
    }

    fn lower_batched(&mut self, module: Module, language: Language, job: &Job) {
        let (placeholder, stops) = (module.function(PLACEHOLDER), Stops::at_exits(module));
        let budgets = Budgets::of(module, language, job);
        let as_hit = |call: Value| (call.callee()? == *placeholder?).then(|| self.hit(call));
        let plan = |it| Planned::new(it, &stops, Sharing::ByHost, budgets.get(it), as_hit);
        let plans: Vec<_> = module.functions().into_iter().filter_map(plan).collect();

        let (mut groups, mut first_slots) = (Vec::new(), HashMap::new());
        for row in plans.iter().flat_map(Planned::rows) {
            first_slots.entry(row).or_insert_with_key(|row| {
                groups.extend_from_slice(row);
                (groups.len() - row.len()) as u64
            });
        }
        let copies = 1 << (MOST_SLOTS / groups.len().max(1)).clamp(1, COPIES).ilog2();
        let (array, stride) = self.lay_out(module, language, &groups, copies);
        for plan in &plans {
            plan.emit(language, &HashSet::new(), |row| {
                let first = module.offset(*array, 8 * first_slots[row]);
                Destination::Row(Row { first, copies, stride: 8 * u64::from(stride) })
            });
        }
    }

    fn lower_plainly(&mut self, module: Module, language: Language) {
        let groups: Vec<_> = (0..self.counters.len() as u32).map(Group::of_one).collect();
        let (array, _) = self.lay_out(module, language, &groups, 1);
        for call in module.function(PLACEHOLDER).into_iter().flat_map(Global::calls) {
            let Hit { counter, step, .. } = self.hit(call);
            Builder::before(call).atomic_add(module.offset(*array, u64::from(counter) * 8), step);
            call.erase_instruction();
        }
    }

    pub fn finish(self) -> Profile {
        self.profile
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
    fn lay_out(
        &mut self,
        module: Module,
        language: Language,
        groups: &[Group],
        copies: u32,
    ) -> (Global, u32) {
        let mut slots: Vec<_> = groups.iter().map(|group| self.shares(group)).collect();
        let named: HashSet<_> = slots.iter().flatten().map(|share| share.function).collect();
        let functions = (0..).zip(&self.profile.functions);
        let optimised_out =
            functions.filter(|(number, it)| it.counters > 0 && !named.contains(number));
        let shares = optimised_out.map(|(function, _)| Share { function, counter: 0, weight: 0 });
        slots.extend(Some(Vec::from_iter(shares)).filter(|shares| !shares.is_empty()));
        let stride = (slots.len().max(1) as u32).next_multiple_of(SLOTS_PER_LINE);
        let outlines = std::mem::take(&mut self.outlines);
        let id = names::hash(format!(
            "{slots:?}{outlines:?}{:?}",
            (&self.profile.functions, &self.profile.file_tables)
        ));
        let layout = Layout { id, copies, stride, slots, outlines };
        let define = |symbol: &str, value| {
            let global = module
                .define_variable(symbol, value, GLOBAL_SPACE)
                .set_externally_initialized(true);
            make_visible(global, language);
            global
        };
        let array =
            define(&self.profile.slots_symbol, module.int(64).array(layout.size() / 8).zero());
        let id = define(&self.profile.layout_symbol, module.i64(layout.id));
        special_arrays::keep_alive(module, &[array, id]);
        self.profile.layouts.push(layout);
        (array.set_alignment(SLOTS_PER_LINE * 8), stride)
    }
}
