//! The device's half: from clang's increments to slots in one array.

use std::collections::HashMap;

use devshadow_common::diagnostic::Result;
use devshadow_formats::manifest::Language;
use devshadow_formats::profile::{Layout, Profile, Share};

use super::harvest;
use crate::counters::{Group, Hit, Planned, Stops};
use crate::invocation::Context;
use crate::ir::target::{Dialect, GLOBAL_SPACE, make_visible};
use crate::ir::template::Template;
use crate::ir::{names, special_arrays};
use crate::llvm::{Builder, Global, Module, Value};

/// Stands for an increment while functions are inlined and simplified.
const PLACEHOLDER: &str = "__devshadow_count";

/// About one for each multiprocessor of a large GPU.
const COPIES: u32 = 128;

/// Each copy starts a 128-byte line of its own.
const SLOTS_PER_LINE: u32 = 16;

pub struct DeviceProfile {
    profile: Profile,
    /// The function and counter that each placeholder's number stands for.
    counters: Vec<(u32, u32)>,
    is_atomic: bool,
}

impl DeviceProfile {
    /// Nothing if the module has nothing to count.
    pub fn take_over(cx: &Context, language: Language, cuid: &str) -> Result<Option<Self>> {
        let module = cx.module;
        // Even after an error clang goes on, and its own lowering would crash the backend.
        let harvest =
            harvest::read(module, &cx.options.cover).inspect_err(|_| harvest::erase(module))?;
        let mut counters = Vec::new();
        let mut numbers = HashMap::new();
        for increment in &harvest.increments {
            let key = (increment.function, increment.counter);
            let number = *numbers.entry(key).or_insert_with(|| {
                counters.push(key);
                counters.len() as u64 - 1
            });
            let placeholder = module.function(PLACEHOLDER).unwrap_or_else(|| {
                module.link_text(Template(include_str!("count.ll")).0);
                module.get("__devshadow_count_user").into_iter().for_each(Global::erase);
                module.function(PLACEHOLDER).expect("the template declares it")
            });
            Builder::before(increment.call)
                .call(placeholder, &[module.i32(number), increment.step]);
        }
        harvest::erase(module);
        let symbol =
            |role| format!("__devshadow_{role}{}{cuid}", Dialect::of(language).static_infix);
        let profile = Profile {
            slots_symbol: symbol("slots"),
            layout_symbol: symbol("layout"),
            functions: harvest.functions,
            layouts: Vec::new(),
            file_tables: harvest.file_table.into_iter().collect(),
        };
        Ok((!profile.functions.is_empty()).then_some(Self {
            profile,
            counters,
            is_atomic: cx.options.atomic_counters,
        }))
    }

    /// Turns the placeholders into updates, once. Returns whether it did.
    pub fn lower(&mut self, module: Module, language: Language) -> bool {
        if !self.profile.layouts.is_empty() {
            return false;
        }
        if self.is_atomic {
            self.lower_plainly(module, language)
        } else {
            self.lower_batched(module, language)
        }
        module.function(PLACEHOLDER).into_iter().for_each(Global::erase);
        true
    }

    fn lower_batched(&mut self, module: Module, language: Language) {
        let (placeholder, stops) = (module.function(PLACEHOLDER), Stops::at_exits(module));
        let as_hit = |call: Value| (call.callee()? == *placeholder?).then(|| hit(call));
        let plan = |function| Planned::new(function, &stops, true, as_hit);
        let plans: Vec<_> = module.functions().into_iter().filter_map(plan).collect();

        let mut groups = Vec::new();
        let mut slot_of: HashMap<&Group, u64> = HashMap::new();
        for group in plans.iter().flat_map(Planned::groups) {
            slot_of.entry(group).or_insert_with(|| {
                groups.push(group.clone());
                groups.len() as u64 - 1
            });
        }
        let (array, stride) = self.lay_out(module, language, &groups, COPIES);
        for plan in &plans {
            let row = row_of_this_warp(plan.function(), language, array, stride);
            plan.emit(language, |builder, group| {
                builder.index(module.int(64), row, module.i64(slot_of[group]))
            });
        }
    }

    fn lower_plainly(&mut self, module: Module, language: Language) {
        let groups: Vec<_> = (0..self.counters.len() as u32).map(Group::of_one).collect();
        let (array, _) = self.lay_out(module, language, &groups, 1);
        for call in module.function(PLACEHOLDER).into_iter().flat_map(Global::calls) {
            let Hit { counter, step } = hit(call);
            Builder::before(call).atomic_add(module.offset(*array, u64::from(counter) * 8), step);
            call.erase_instruction();
        }
    }

    pub fn into_manifest(self) -> Profile {
        self.profile
    }

    fn shares(&self, group: &Group) -> Vec<Share> {
        let share = |&(number, weight): &(u32, u64)| {
            let (function, counter) = self.counters[number as usize];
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
        let slots: Vec<_> = groups.iter().map(|group| self.shares(group)).collect();
        let stride = (slots.len().max(1) as u32).next_multiple_of(SLOTS_PER_LINE);
        let id = names::hash(format!("{slots:?}{:?}", self.profile.functions));
        let layout = Layout { id, copies, stride, slots };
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

fn hit(placeholder_call: Value) -> Hit {
    let operands = placeholder_call.operands();
    let counter = operands[0].as_integer().expect("`nomerge` keeps the number constant") as u32;
    Hit { counter, step: operands[1] }
}

/// The copy that this warp adds to, found on entry.
fn row_of_this_warp(function: Global, language: Language, array: Global, stride: u32) -> Value {
    let module = function.module();
    let entry = Builder::before(function.first_statement());
    let neighbourhood = match language {
        Language::Cuda => "llvm.nvvm.read.ptx.sreg.smid",
        Language::Hip => "llvm.amdgcn.workgroup.id.x",
    };
    let copy = entry.remainder(
        entry.call_external(neighbourhood, module.int(32), &[]),
        module.i32(COPIES.into()),
    );
    entry.index(module.int(64).array(stride.into()), *array, entry.resize(copy, module.int(64)))
}
