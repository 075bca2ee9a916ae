//! Deciding which of the chosen counters have their adds batched.

use std::collections::HashSet;

use devshadow_formats::manifest::{Kind, Language};

use super::assembly::Assembly;
use crate::counters::{Budgets, marked};
use crate::invocation::Context;
use crate::select::choose::Choice;

/// The variables must be off the lists of used ones. A remark says what became of each counter.
pub fn counters(cx: &mut Context, language: Language, choices: &[Choice], assembly: &Assembly) {
    let counters = choices.iter().filter(|choice| choice.is_counter && !cx.options.atomic_counters);
    let obstacle = |&Choice { variable, kind, .. }: &Choice| {
        if kind != Kind::Device {
            Some("the host can watch it while a kernel runs")
        } else if cx.job.is_relocatable() == Some(true) && !variable.linkage().is_local() {
            Some("other units can reach it under `-fgpu-rdc`")
        } else if !marked::is_only_added_to(variable) || assembly.mentions(&variable.name()) {
            Some("device code reads it, stores to it or passes its address on")
        } else {
            None
        }
    };
    let judged: Vec<_> = counters.map(|choice| (choice.variable, obstacle(choice))).collect();
    let unobserved = judged.iter().filter(|(_, obstacle)| obstacle.is_none());
    let unobserved: Vec<_> = unobserved.map(|&(counter, _)| counter).collect();
    let mut batched = HashSet::new();
    if !unobserved.is_empty() {
        let budgets = Budgets::of(cx.module, language, cx.job);
        batched = marked::batch(cx.module, language, &budgets, &unobserved);
    }
    for (counter, obstacle) in judged {
        cx.report.remark(|| {
            let name = counter.name().readable();
            match obstacle.unwrap_or("none is of 64 bits to a fixed place") {
                _ if batched.contains(&counter) => format!("batched the adds to `{name}`"),
                why => format!("did not batch the adds to `{name}`: {why}"),
            }
        });
    }
}
