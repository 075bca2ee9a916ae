//! Replacing a variable's constant address by one that is found at run time.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::manifest::Kind;

use crate::llvm::{Builder, Global, Value};

/// Constants that stand for a function's own data: a local array's first value, a switch's results.
const LOCAL_TABLES: [&str; 3] = ["__const.", "constinit", "switch.table."];

/// Makes every instruction that uses `variable`, directly or inside a constant,
/// use `address(instruction)` instead. Afterwards the variable has no uses.
pub fn redirect(
    variable: Global,
    name: &Name,
    kind: Kind,
    address: impl FnMut(Value) -> Value,
) -> Result<()> {
    let mut rewriter =
        Rewriter { variable, dependent: HashSet::from([*variable]), address, casts: Vec::new() };
    let (mut instructions, mut tables) = (Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    let mut pending = variable.live_users();
    while let Some(user) = pending.pop() {
        if !seen.insert(user) {
            continue;
        }
        match user.as_global() {
            None if user.is_instruction() => {
                instructions.push(user);
                continue;
            }
            None => {}
            Some(table) if is_local_table(table) => tables.push(table),
            Some(holder) => fail!(
                "the address of {kind} variable `{}` is in the static initialiser of `{}`, but it is not known until run time",
                name.readable(), holder.name().readable();
                "take the address in a function instead"
            ),
        }
        rewriter.dependent.insert(user);
        pending.extend(user.as_global().map_or_else(|| user.users(), Global::live_users));
    }
    for instruction in instructions {
        rewriter.rewrite(instruction);
    }
    if !rewriter.casts.into_iter().all(Value::read_past_cast) {
        fail!("the address of {kind} variable `{}` is in a constant table whose own address is taken", name.readable(); "assign that element in a statement of its own");
    }
    // A table can hold another's address, and must go first if so.
    while let Some(unused) = tables.iter().position(|table| table.live_users().is_empty()) {
        tables.swap_remove(unused).erase();
    }
    Ok(())
}

/// Whether no static initialiser holds its address.
pub fn is_only_in_code(variable: Global) -> bool {
    let (mut pending, mut seen) = (variable.live_users(), HashSet::new());
    while let Some(user) = pending.pop() {
        if user.as_global().is_some() {
            return false;
        }
        if !user.is_instruction() && seen.insert(user) {
            pending.extend(user.users());
        }
    }
    true
}

fn is_local_table(global: Global) -> bool {
    global.is_variable()
        && global.is_constant()
        && global.linkage().is_local()
        && LOCAL_TABLES.iter().any(|prefix| global.name_starts_with(prefix))
}

struct Rewriter<F> {
    variable: Global,
    /// The variable, and the constants that contain its address.
    dependent: HashSet<Value>,
    address: F,
    /// From the stack to a table's address space, which no GPU can do; they must not stay.
    casts: Vec<Value>,
}

impl<F: FnMut(Value) -> Value> Rewriter<F> {
    fn rewrite(&mut self, instruction: Value) {
        // A phi that lists a block twice must give it one value.
        let mut computed = HashMap::new();
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            if self.dependent.contains(&operand) {
                let at = instruction
                    .incoming_block(index)
                    .map_or(instruction, |block| block.terminator());
                instruction.set_operand(index, self.compute(operand, at, &mut computed));
            }
        }
    }

    fn compute(
        &mut self,
        constant: Value,
        at: Value,
        computed: &mut HashMap<(Value, Value), Value>,
    ) -> Value {
        if !self.dependent.contains(&constant) {
            return constant;
        }
        if let Some(&known) = computed.get(&(constant, at)) {
            return known;
        }
        let value = if constant == *self.variable {
            let address = (self.address)(at);
            Builder::before(at).cast_pointer(address, constant.ty())
        } else {
            let parts =
                constant.operands().into_iter().map(|part| self.compute(part, at, computed));
            let parts: Vec<_> = parts.collect();
            match constant.as_global() {
                Some(table) => {
                    let copy = copy_to_stack(table, parts[0], at);
                    let cast = Builder::before(at).cast_pointer(copy, table.ty());
                    self.casts.extend((cast != copy).then_some(cast));
                    cast
                }
                None => Builder::before(at).recompute(constant, &parts),
            }
        };
        computed.insert((constant, at), value);
        value
    }
}

fn copy_to_stack(table: Global, contents: Value, at: Value) -> Value {
    let entry = Builder::before(at.block().function().first_statement());
    let copy = entry.alloca(table.value_type(), table.alignment().max(16));
    let here = Builder::before(at);
    here.store(contents, copy);
    here.cast_pointer(copy, table.module().ptr())
}
