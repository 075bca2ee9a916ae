//! Batching the atomic adds to a variable that is marked as a counter.
//!
//! A batched add reaches memory later than it was written, so only a counter that no device code can
//! observe is batched. Each add becomes a placeholder as soon as it is seen. If its amount is loaded from
//! a variable that no device code writes, that *step* is multiplied in afterwards.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::manifest::Language;

use super::budget::Budgets;
use super::emit::{Hit, Planned};
use super::fold::{Fold, Target};
use super::plan::Sharing;
use super::promoted::Group;
use super::slots::Slots;
use super::stops::{Stops, is_exit};
use super::warp::{Destination, is_own_assembly};
use crate::device::placeholder::{Effect, Placeholder};
use crate::ir::{calls, images};
use crate::job::Context;
use crate::llvm::{Builder, Global, Module, Value};

/// `void (ptr place, ptr step, i64 amount)`. The step is null if there is none.
const ADD: Placeholder = Placeholder { prefix: "__devshadow_pending_add", effect: Effect::Counts };

/// Whether the module does nothing with it but add to it, without looking at the sum.
pub fn is_only_added_to(counter: Global) -> bool {
    accesses(counter)
        .into_iter()
        .all(|(address, user)| is_ours(user) || is_blind_add(user) && user.operands()[0] == address)
}

/// Whether the module does nothing with it but plain loads.
pub fn is_only_loaded(variable: Global) -> bool {
    let is_load = |user: Value| user.opcode() == "load" && user.is_plain_access();
    accesses(variable).into_iter().all(|(_, user)| is_ours(user) || is_load(user))
}

/// Each user of an address in the variable, with that address.
fn accesses(variable: Global) -> Vec<(Value, Value)> {
    let (mut pending, mut seen) = (vec![(*variable, variable.live_users())], HashSet::new());
    let mut found = Vec::new();
    while let Some((address, users)) = pending.pop() {
        for user in users {
            let is_aggregate = !user.is_instruction() && user.as_global().is_none();
            let is_address = ["getelementptr", "addrspacecast", "bitcast", "select", "phi"];
            if is_aggregate || is_address.contains(&user.opcode()) {
                pending.extend(seen.insert(user).then(|| (user, user.users())));
            } else {
                found.push((address, user));
            }
        }
    }
    found
}

/// A placeholder, or what an earlier batch has left: a table or a write-out. Lists of used variables count too.
fn is_ours(user: Value) -> bool {
    match user.as_global() {
        Some(table) => ["llvm.", "__devshadow_"].iter().any(|it| table.name_starts_with(it)),
        None => {
            ADD.is_called_by(user)
                || user
                    .assembly_text()
                    .is_some_and(|it| is_own_assembly(&String::from_utf8_lossy(&it)))
        }
    }
}

fn is_blind_add(instruction: Value) -> bool {
    instruction.is_atomic_add() && instruction.users().is_empty()
}

/// Turns the adds of 64 bits to fixed places of `counter` into placeholders. It must be
/// [only added to](is_only_added_to). Returns whether there was any.
pub fn replace_adds(counter: Global, is_step: &mut impl FnMut(Global) -> bool) -> bool {
    let (module, mut has_changed) = (counter.module(), false);
    for (address, add) in accesses(counter).into_iter().filter(|(_, user)| is_blind_add(*user)) {
        let ((base, offset), amount) = (module.base_and_offset(address), add.operands()[1]);
        if base != *counter || offset < 0 || offset % 8 != 0 || amount.ty().bits() != 64 {
            continue;
        }
        let loaded =
            (amount.opcode() == "load").then(|| module.base_and_offset(amount.operands()[0]));
        let step = loaded.and_then(|(base, offset)| {
            let variable = base.as_global().filter(|&it| offset >= 0 && is_step(it))?;
            Some(module.offset(*variable, offset as u64).cast_to(module.ptr()))
        });
        let place = module.offset(*counter, offset as u64).cast_to(module.ptr());
        let arguments =
            step.map_or([place, module.null(), amount], |it| [place, it, module.i64(1)]);
        ADD.insert(&Builder::before(add), module.void(), &arguments);
        add.erase_instruction();
        if step.is_some() && amount.users().is_empty() {
            amount.erase_instruction();
        }
        has_changed = true;
    }
    has_changed
}

/// Turns the placeholders that name `variable` back into atomic adds. Returns whether there was any.
pub fn restore_adds(variable: Global) -> bool {
    let users = accesses(variable).into_iter().map(|(_, user)| user);
    let calls = Vec::from_iter(users.filter(|&user| ADD.is_called_by(user)));
    for &call in &calls {
        let (at, [place, step, amount]) = (Builder::before(call), arguments(call));
        let step =
            if step.is_zero() { amount.ty().constant(1) } else { at.load(amount.ty(), step) };
        at.atomic_add(place, at.multiply(step, amount));
        call.erase_instruction();
    }
    !calls.is_empty()
}

fn arguments(call: Value) -> [Value; 3] {
    ADD.arguments(call).and_then(|all| all.try_into().ok()).expect("it is a placeholder's call")
}

/// The adds that have been lowered.
#[derive(Default)]
pub struct Batches(Vec<Fold>);

impl Batches {
    /// Replaces every placeholder. Returns whether there was any.
    pub fn lower(&mut self, cx: &Context, language: Language) -> bool {
        let module = cx.module;
        let counting = HashSet::from_iter(ADD.calls(module).iter().map(|it| it.block().function()));
        let has_changed = !counting.is_empty();
        if has_changed {
            let (stops, mut functions) = (Stops::of(module), module.functions());
            functions.retain(|function| counting.contains(function));
            let open = match language {
                Language::Cuda => without_known_end(cx, &stops),
                Language::Hip => counting,
            };
            let (direct, folded): (Vec<_>, _) =
                functions.into_iter().partition(|it| open.contains(it));
            write_directly(cx, language, &stops, &direct);
            self.0.extend(write_to_slots(cx, folded));
        }
        ADD.erase_declarations(module);
        has_changed
    }

    /// Runs after the last pass.
    pub fn finish(self, module: Module) -> Result<()> {
        if let Some(kernel) = self.0.into_iter().find_map(|fold| fold.add_to_kernels(module)) {
            fail!("kernel `{}` was renamed or removed after the adds to its counters were batched", kernel.readable(); "run that pass earlier, or compile with `counters=atomic`");
        }
        Ok(())
    }
}

/// The functions that may run in a thread which does not leave by a `ret` or an `exit` in one of this module's kernels.
fn without_known_end(cx: &Context, stops: &Stops) -> HashSet<Global> {
    let (kernels, is_whole) =
        (images::kernel_set(cx.module), cx.job.is_relocatable() == Some(false));
    let is_open = |function: &Global| match kernels.contains(function) {
        true => function.instructions().any(|it| stops.contains(it) && !is_exit(it)),
        false => {
            calls::is_called_indirectly(*function) || !is_whole && !function.linkage().is_local()
        }
    };
    calls::with_callees(cx.module.functions().into_iter().filter(is_open))
}

/// Numbers each target as it is first seen.
#[derive(Default)]
struct Targets {
    all: Vec<Target>,
    numbers: HashMap<Target, u32>,
}

impl Targets {
    fn hit(&mut self, module: Module, instruction: Value) -> Option<Hit> {
        let [place, step, amount] =
            ADD.is_called_by(instruction).then(|| arguments(instruction))?;
        let (counter, offset) = module.base_and_offset(place);
        let target =
            Target { counter, offset: offset as u64, step: (!step.is_zero()).then_some(step) };
        let number = *self.numbers.entry(target).or_insert_with(|| {
            self.all.push(target);
            self.all.len() as u32 - 1
        });
        Some(Hit { counter: number, step: amount, may_be_derived: true })
    }
}

fn write_to_slots(cx: &Context, functions: Vec<Global>) -> Option<Fold> {
    let mut targets = Targets::default();
    let plan = Slots::plan(cx, Language::Cuda, functions, |it| targets.hit(cx.module, it));
    if plan.groups.is_empty() {
        // Any that are left lead only to a trap.
        ADD.calls(cx.module).into_iter().for_each(Value::erase_instruction);
        return None;
    }
    Some(Fold::prepare(cx.module, &plan, &targets.all))
}

/// Each warp adds its sums to the counters themselves.
fn write_directly(cx: &Context, language: Language, stops: &Stops, functions: &[Global]) {
    let (module, mut targets) = (cx.module, Targets::default());
    let budgets = Budgets::of(module, language, cx.job);
    for &function in functions {
        let (start, mut loaded) = (Builder::before(function.first_statement()), HashMap::new());
        for call in Vec::from_iter(function.instructions().filter(|&it| ADD.is_called_by(it))) {
            if let [_, step, amount] = arguments(call)
                && !step.is_zero()
            {
                call.set_operand(1, module.null());
                call.set_operand(
                    2,
                    *loaded.entry(step).or_insert_with(|| start.load(amount.ty(), step)),
                );
            }
        }
        let as_hit = |instruction| targets.hit(module, instruction);
        let planned = Planned::new(function, stops, Sharing::None, budgets.get(function), as_hit);
        let place = |group: &Group| {
            let Target { counter, offset, .. } = targets.all[group.counters[0].0 as usize];
            module.offset(counter, offset)
        };
        planned.inspect(|it| {
            it.emit(language, |row| Destination::Places(row.iter().map(place).collect()))
        });
    }
}
