//! Working marked counters out from their slots, on the device, as a kernel ends.
//!
//! The host reads such a counter with a plain symbol copy, so it must be whole without any host code.
//! Each copy of the slots is written by the blocks whose `x` index leads to it. Their threads count
//! themselves off as they leave the kernel, and the last ones empty the copy into the counters.
//!
//! | Table  | An entry                                                                       |
//! |--------|--------------------------------------------------------------------------------|
//! | Terms  | A counter's address, that of the variable that is its step, and a weight       |
//! | Shares | A term's number and an index in its counter. A slot's fill whole batches       |
//! | Rows   | A slot that the kernel may write, and the first and the end of its batches     |

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use super::slots::{Slots, Spread};
use super::stops::is_exit;
use crate::ir::target::{GLOBAL_SPACE, sm_number};
use crate::ir::{calls, images, library, special_arrays};
use crate::llvm::{Builder, Global, Linkage, Module, Value};

/// How many shares a thread loads at once. It waits for each load, and more would cost registers.
const BATCH: usize = 4;

/// Each copy's arrivals have a 32-byte sector of their own.
const ARRIVAL_WORDS: u64 = 8;

/// An `i64` of a counter, and the variable that each hit's amount is to be multiplied by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub counter: Value,
    pub offset: u64,
    pub step: Option<Value>,
}

/// The code that is still to be added to kernels. It holds names, since passes run in between.
pub struct Fold {
    slots: Name,
    terms: Name,
    copies: u32,
    stride: u32,
    shares: Vec<u32>,
    /// Each kernel with its rows.
    kernels: Vec<(Name, Vec<[u32; 4]>)>,
}

impl Fold {
    /// Replaces the hits of `plan`, whose counters are numbered as `targets` are.
    pub fn prepare(module: Module, plan: &Slots, targets: &[Target]) -> Self {
        let stride = (plan.groups.len() as u32).next_multiple_of(Slots::PER_LINE);
        let zeros = module.int(64).array(u64::from(stride * plan.copies)).zero();
        let slots = define(module, "__devshadow_partial_counts", zeros);
        slots.set_alignment(8 * Slots::PER_LINE).set_externally_initialized(true);

        let one = define(module, "__devshadow_one", module.i64(1)).set_constant(true);
        let (mut terms, mut numbers) = (Vec::new(), HashMap::new());
        let mut share = |Target { counter, offset, step }, weight| {
            let number = *numbers.entry((counter, step, weight)).or_insert_with(|| {
                let counter = counter.cast_to(module.ptr_in(GLOBAL_SPACE));
                let step = step.unwrap_or(*one).cast_to(module.ptr());
                terms.push(module.structure(&[counter, step, module.i64(weight)]));
                terms.len() as u32 - 1
            });
            [number, (offset / 8) as u32]
        };
        let (mut shares, mut rows) = (Vec::new(), Vec::new());
        for (slot, group) in (0..).zip(&plan.groups) {
            let first = (shares.len() / (2 * BATCH)) as u32;
            let padding = std::iter::repeat((group.counters[0].0, 0));
            let padded = group.counters.iter().copied().chain(padding);
            for (counter, weight) in padded.take(group.counters.len().next_multiple_of(BATCH)) {
                shares.extend(share(targets[counter as usize], weight));
            }
            rows.push([slot, first, (shares.len() / (2 * BATCH)) as u32, 0]);
        }
        let terms = define(module, "__devshadow_terms", terms[0].ty().constant_array(&terms));
        special_arrays::keep_alive(module, &[slots, terms.set_constant(true)]);

        let by_function = plan.by_function();
        let rows_of = |kernel: Global| {
            let reached = calls::with_callees([kernel]);
            let written = reached.iter().filter_map(|it| by_function.get(it)).flatten();
            let written = BTreeSet::from_iter(written).into_iter();
            let mut rows = Vec::from_iter(written.map(|&slot| rows[slot as usize]));
            // Threads take neighbouring rows, and wait for the one with the most shares.
            rows.sort_by_key(|&[_, first, end, _]| Reverse(end - first));
            (!rows.is_empty()).then(|| (kernel.name(), rows))
        };
        let kernels = images::kernels(module).into_iter().filter_map(rows_of).collect();
        plan.emit(Language::Cuda, slots, stride, Spread::Block);
        Self {
            slots: slots.name(),
            terms: terms.name(),
            copies: plan.copies,
            stride,
            shares,
            kernels,
        }
    }

    /// Runs after the last pass, so that none instruments this code. Returns a kernel that it cannot find.
    pub fn add_to_kernels(self, module: Module) -> Option<Name> {
        let kept = |name| *module.variable(name).expect("it is on the list of used variables");
        let words = |name, words: &[u32]| {
            let words = Vec::from_iter(words.iter().map(|&word| module.i32(word.into())));
            let table = define(module, name, module.int(32).constant_array(&words));
            *table.set_constant(true).set_alignment(32)
        };
        let (shares, mut function) = (words("__devshadow_shares", &self.shares), None);
        for (name, rows) in &self.kernels {
            let Some(kernel) = module.function(name) else { return Some(name.clone()) };
            let zeros = module.int(32).array(ARRIVAL_WORDS * u64::from(self.copies)).zero();
            let arguments = [
                *define(module, "__devshadow_arrivals", zeros).set_alignment(32),
                kept(&self.slots),
                kept(&self.terms),
                shares,
                words("__devshadow_rows", rows.as_flattened()),
                module.i32(rows.len() as u64),
            ];
            let function = *function.get_or_insert_with(|| self.define_function(kernel));
            for exit in Vec::from_iter(
                kernel.instructions().filter(|it| it.opcode() == "ret" || is_exit(*it)),
            ) {
                Builder::before(exit).call(function, &arguments).inline();
            }
        }
        function.into_iter().for_each(Global::erase);
        None
    }

    fn define_function(&self, kernel: Global) -> Global {
        let add = |share| {
            let (term, index, words) = (2 * share, 2 * share + 1, 2 * BATCH);
            format!(
                "%term.{share} = extractelement <{words} x i32> %words, i32 {term}
                %index.{share} = extractelement <{words} x i32> %words, i32 {index}
                call void @{{name}}.add(ptr addrspace(1) %terms, i32 %term.{share}, i32 %index.{share}, i64 %count)\n"
            )
        };
        let release = if sm_number(kernel) >= 70 { "atom.release.gpu" } else { "membar.gl; atom" };
        let blanks = vec![
            ("adds", (0..BATCH).map(add).collect()),
            ("release", release.into()),
            ("COPIES", self.copies.to_string()),
            ("LAST_COPY", (self.copies - 1).to_string()),
            ("STRIDE", self.stride.to_string()),
            ("ARRIVAL_WORDS", ARRIVAL_WORDS.to_string()),
            ("BATCH_WORDS", (2 * BATCH).to_string()),
        ];
        library::define("__devshadow_fold", include_str!("fold.ll"), blanks, Language::Cuda, kernel)
    }
}

/// PTX allows no dot in a name, which LLVM would add to one that is taken.
fn define(module: Module, stem: &str, value: Value) -> Global {
    let mut names = (0..).map(|number| format!("{stem}_{number}"));
    let name = names.find(|name| module.get(name).is_none()).expect("the range is endless");
    module
        .define_variable(name, value, GLOBAL_SPACE)
        .set_linkage(Linkage::Internal)
        .set_alignment(8)
}
