//! Deciding which of the chosen counters have their adds batched, while passes may still change that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::manifest::{Kind, Language};

use crate::device::counters::marked::{self, Batches};
use crate::ir::markers::Marker;
use crate::ir::target::{CONSTANT_SPACE, GLOBAL_SPACE};
use crate::job::Context;
use crate::llvm::Global;
use crate::variables::expose::assembly::Assembly;
use crate::variables::select::choose::{self, Choice, Wish};
use crate::variables::select::protect::Protection;

const OBSERVED: &str = "device code reads it, stores to it or passes its address on";

pub struct Counters {
    language: Language,
    /// By name, since a pass may put another variable in a counter's place.
    all: BTreeMap<Name, State>,
    /// The variables that placeholders take their steps from.
    steps: BTreeSet<Name>,
    batches: Batches,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// With why none of its adds is batched so far.
    Atomic(&'static str),
    /// The same for a reason that no pass can change.
    Barred(&'static str),
    /// Some of its adds are placeholders.
    Pending,
    Batched,
}

impl Counters {
    pub fn new(language: Language) -> Self {
        Self { language, all: BTreeMap::new(), steps: BTreeSet::new(), batches: Batches::default() }
    }

    /// Must come before the variable is protected, which hides its linkage.
    pub fn note(&mut self, cx: &Context, choice: &Choice) {
        if !choice.is_counter || cx.options.atomic_counters {
            return;
        }
        self.all.entry(choice.variable.name()).or_insert(if choice.kind != Kind::Device {
            State::Barred("the host can watch it while a kernel runs")
        } else if cx.job.is_relocatable() == Some(true) && !choice.variable.linkage().is_local() {
            State::Barred("other units can reach it under `-fgpu-rdc`")
        } else {
            State::Atomic("none is of 64 bits to a fixed place")
        });
    }

    /// Makes placeholders of new adds, and takes back those that a pass has come to observe. Returns
    /// whether code changed.
    pub fn update(&mut self, cx: &Context, protection: &Protection) -> Result<bool> {
        if self.all.is_empty() {
            return Ok(false);
        }
        let (assembly, mut has_changed) = (Assembly::of(cx.module, self.language), false);
        let mut judged = HashMap::new();
        let mut is_step = |variable: Global| {
            *judged.entry(variable).or_insert_with(|| is_fixed(cx, variable, protection, &assembly))
        };
        let is_lowered = self.all.values().any(|&state| state == State::Batched);
        for step in self.steps.iter().filter_map(|name| cx.module.variable(name)) {
            match is_step(step) {
                true => {}
                false if is_lowered => return refuse(&step.name()),
                false => has_changed |= marked::restore_adds(step),
            }
        }
        for (name, state) in &mut self.all {
            let Some(counter) = cx.module.variable(name) else { continue };
            let is_observed = !marked::is_only_added_to(counter) || assembly.mentions(name);
            match *state {
                State::Barred(_) => {}
                State::Batched if is_observed => return refuse(name),
                _ if is_observed => {
                    has_changed |= marked::restore_adds(counter);
                    *state = State::Atomic(OBSERVED);
                }
                _ if marked::replace_adds(counter, &mut is_step) => {
                    has_changed = true;
                    *state = if *state == State::Batched { State::Batched } else { State::Pending };
                }
                _ => {}
            }
        }
        let steps = judged.into_iter().filter(|&(_, is_step)| is_step);
        self.steps = steps.map(|(variable, _)| variable.name()).collect();
        Ok(has_changed)
    }

    /// Returns whether code changed.
    pub fn lower(&mut self, cx: &Context) -> bool {
        let pending = self.all.values_mut().filter(|state| **state == State::Pending);
        pending.for_each(|state| *state = State::Batched);
        !self.all.is_empty() && self.batches.lower(cx, self.language)
    }

    /// Runs after the last pass. A remark says what became of each counter.
    pub fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.update(cx, &Protection::default())?;
        self.lower(cx);
        for (name, state) in std::mem::take(&mut self.all) {
            cx.report.remark(|| match state {
                State::Atomic(why) | State::Barred(why) => {
                    format!("did not batch the adds to `{}`: {why}", name.readable())
                }
                _ => format!("batched the adds to `{}`", name.readable()),
            });
        }
        std::mem::take(&mut self.batches).finish(cx.module)
    }
}

/// Whether the variable keeps its value for as long as a kernel runs.
fn is_fixed(cx: &Context, variable: Global, protection: &Protection, assembly: &Assembly) -> bool {
    let (name, marker) = (variable.name(), Marker::of(variable).unwrap_or_default());
    let is_shared =
        cx.job.is_relocatable() == Some(true) && !protection.linkage(variable).is_local();
    let wish = choose::wish(&name, marker, false, cx.options);
    variable.is_variable()
        && !variable.is_declaration()
        && [GLOBAL_SPACE, CONSTANT_SPACE].contains(&variable.address_space())
        && !is_shared
        && !matches!(wish, Ok(Wish::Expose(Kind::Managed | Kind::Pinned)))
        && marked::is_only_loaded(variable)
        && !assembly.mentions(&name)
}

fn refuse<T>(variable: &Name) -> Result<T> {
    fail!("a late pass has changed how device code uses `{}`, after the adds that depend on it were batched", variable.readable(); "run that pass earlier, or compile with `counters=atomic`")
}
