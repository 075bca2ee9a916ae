//! How many registers each function may keep counts in.

use std::collections::HashSet;

use devshadow_formats::manifest::Language;

use super::plan::Budget;
use crate::ir::calls;
use crate::job::Job;
use crate::llvm::{Global, Module};

/// Holds the functions that get a small budget. Under `-fgpu-rdc`, `ptxas` compiles a function that
/// other units can call on its own, so it must fit in the registers of any caller.
pub struct Budgets(HashSet<Global>);

impl Budgets {
    pub fn of(module: Module, language: Language, job: &Job) -> Self {
        let is_open = language == Language::Cuda && job.is_relocatable() != Some(false);
        let open = if is_open { calls::open_to_other_units(module) } else { Vec::new() };
        Self(calls::with_callers(open))
    }

    pub fn get(&self, function: Global) -> Budget {
        if self.0.contains(&function) { Budget::SMALL } else { Budget::USUAL }
    }
}
