//! The array that promoted counters are written to.
//!
//! Counters that always rise together share a *slot*, and a count that follows from others has none.
//! The array has several copies of each slot, so that warps do not queue on one word.

use std::collections::HashMap;

use devshadow_formats::manifest::Language;

use super::budget::Budgets;
use super::emit::{Hit, Planned};
use super::plan::Sharing;
use super::promoted::Group;
use super::stops::Stops;
pub use super::warp::Spread;
use super::warp::{Destination, SlotRow};
use crate::job::Context;
use crate::llvm::{Global, Value};

/// About one for each multiprocessor of a large GPU.
const COPIES: usize = 128;

/// A unit with many slots has fewer copies, so that they take at most 8 MiB.
const MOST_SLOTS: usize = 1 << 20;

pub struct Slots {
    /// For each slot, the counters that one count in it stands for.
    pub groups: Vec<Group>,
    /// A power of two.
    pub copies: u32,
    plans: Vec<Planned>,
    first_slots: HashMap<Vec<Group>, u32>,
}

impl Slots {
    /// Each copy starts a 128-byte line of its own.
    pub const PER_LINE: u32 = 16;

    /// Changes nothing but the form of loops. `as_hit` picks the instructions that count.
    pub fn plan(
        cx: &Context,
        language: Language,
        functions: impl IntoIterator<Item = Global>,
        mut as_hit: impl FnMut(Value) -> Option<Hit>,
    ) -> Self {
        let (stops, budgets) = (Stops::of(cx.module), Budgets::of(cx.module, language, cx.job));
        let plan = |it| Planned::new(it, &stops, Sharing::InSlots, budgets.get(it), &mut as_hit);
        let plans = Vec::from_iter(functions.into_iter().filter_map(plan));
        let (mut groups, mut first_slots) = (Vec::new(), HashMap::new());
        for row in plans.iter().flat_map(Planned::rows) {
            first_slots.entry(row).or_insert_with_key(|row| {
                groups.extend_from_slice(row);
                (groups.len() - row.len()) as u32
            });
        }
        let copies = 1 << (MOST_SLOTS / groups.len().max(1)).clamp(1, COPIES).ilog2();
        Self { groups, copies, plans, first_slots }
    }

    /// The slots that each function writes.
    pub fn by_function(&self) -> HashMap<Global, Vec<u32>> {
        let slots = |row: Vec<Group>| (self.first_slots[&row]..).take(row.len());
        self.plans.iter().map(|it| (it.function, it.rows().flat_map(slots).collect())).collect()
    }

    /// Replaces the hits. `array` has `stride` slots in each copy.
    pub fn emit(&self, language: Language, array: Global, stride: u32, spread: Spread) {
        for plan in &self.plans {
            plan.emit(language, |row| {
                let first = array.module().offset(*array, 8 * u64::from(self.first_slots[row]));
                let (copies, stride) = (self.copies, 8 * u64::from(stride));
                Destination::SlotRow(SlotRow { first, copies, stride, spread })
            });
        }
    }
}
