//! From clang's form of a check to the report service's.
//!
//! Clang branches on `valid` around a block that prepares the operands and calls the handler.

use std::collections::HashSet;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::ubsan::{self, Call, HANDLER_PREFIX, Operand, Word};

use super::{pointers, record};
use crate::device::report::Checks;
use crate::job::{Context, Files};
use crate::llvm::{Builder, Global, Module, Value};

pub fn replace_all(cx: &Context, files: &mut Files, checks: &mut Checks) -> Result<()> {
    let (module, folder) = (cx.module, cx.job.debug_folder().unwrap_or_default());
    let mut records = Vec::new();
    for handler in handlers(module) {
        for call in handler.calls() {
            let function = call.block().function().name();
            let Some((described, record, arguments)) = describe(module, handler, call) else {
                fail!("`{}` calls `{}`, a check that device code cannot have", function.readable(), handler.name(); "choose checks with `devshadow cc --sanitize=CHECKS`, which passes on those that it can");
            };
            if !drop_if_unwanted(call, &described, files) {
                let (place, valid) = straighten(call).unwrap_or((call, module.int(1).zero()));
                let (conditions, operands) = translate(place, valid, &described, &arguments);
                checks.add(place, conditions, described.site(function, &folder), &operands);
                call.erase_with_dead_operands();
            }
            records.push(record);
        }
        if handler.live_users().is_empty() {
            handler.erase();
        }
    }
    erase_unused(records);
    Ok(())
}

/// For host code, whose other checks stay as clang made them.
pub fn drop_unwanted(module: Module, files: &mut Files) {
    for handler in handlers(module) {
        for call in handler.calls() {
            describe(module, handler, call)
                .inspect(|(it, ..)| _ = drop_if_unwanted(call, it, files));
        }
    }
}

fn handlers(module: Module) -> Vec<Global> {
    let is_handler = |it: &Global| it.is_declaration() && it.name_starts_with(HANDLER_PREFIX);
    module.functions().into_iter().filter(is_handler).collect()
}

fn drop_if_unwanted(call: Value, described: &Call, files: &mut Files) -> bool {
    // Clang gives no location to code that it wrote itself, such as an implicit copy.
    if files.is_wanted(described.file().unwrap_or_default()) {
        return false;
    }
    // `unreachable` follows a fatal call, so the branch to it must go too.
    let is_harmless = straighten(call).is_some()
        || !described.is_fatal
        || ubsan::never_returns(described.handler);
    if is_harmless {
        call.erase_with_dead_operands();
    }
    is_harmless
}

/// What the call says, its record's variable, and each operand or its address.
fn describe(module: Module, handler: Global, call: Value) -> Option<(Call, Global, Vec<Value>)> {
    let name = handler.name().to_string();
    let stem = name[HANDLER_PREFIX.len()..].trim_end_matches("_abort");
    let [record, ref arguments @ .., _] = call.operands()[..] else { return None };
    let record = record.without_casts().as_global()?;
    let (operands, arguments): (Vec<_>, Vec<_>) =
        arguments.iter().map(|&it| record::operand(module, stem, it)).unzip();
    let mut described = Call {
        handler: ubsan::handlers().find(|&known| known == stem)?,
        is_fatal: name.ends_with("_abort") || ubsan::never_returns(stem),
        record: record::words(record)?,
        operands,
    };
    if described.operands == [Operand::Location] {
        described.record.push(record::file_of_returns(arguments[0]).unwrap_or(Word::Plain(0)));
    }
    Some((described, record, arguments))
}

/// Moves the operands in front of the branch, which then always passes. Returns the place for the
/// check, and the condition under which it holds there. Nothing if the call has no such branch.
fn straighten(call: Value) -> Option<(Value, Value)> {
    let (block, boolean) = (call.block(), call.block().function().module().int(1));
    let preparation = Vec::from_iter(block.instructions().into_iter().take_while(|&it| it != call));
    let only_prepares = preparation.iter().all(|it| it.is_speculatable() || it.opcode() == "store");
    let branch = match block.predecessors()[..] {
        [before] if only_prepares && before.successors().get(1) == Some(&block) => {
            before.terminator()
        }
        // As when one test has both a fatal and a recoverable handler.
        _ => return None,
    };
    let valid = branch.operands()[0];
    preparation.into_iter().for_each(|it| it.move_before(branch));
    branch.set_operand(0, boolean.constant(1));
    Some((branch, valid))
}

/// The check's suspicion and failure, and its operands as integers.
fn translate(
    place: Value,
    valid: Value,
    call: &Call,
    arguments: &[Value],
) -> ([Value; 2], Vec<Value>) {
    let at = Builder::before(place);
    let (module, word) = (at.module(), at.module().int(64));
    let load = |address, index| at.load(word, at.index(word, address, module.i64(index)));
    let mut operands = Vec::new();
    for (operand, &argument) in call.operands.iter().zip(arguments) {
        match operand {
            // The optimiser would move the widening out of loops, where it would hold a register.
            Operand::Word if argument.opcode() == "zext" => operands.push(argument.operands()[0]),
            Operand::Word => operands.push(argument),
            Operand::Wide => operands.extend([load(argument, 0), load(argument, 1)]),
            Operand::Location => operands.push(load(argument, 1)),
        }
    }
    let failed = at.not(valid);
    let suspect = match (call.handler, arguments) {
        ("pointer_overflow", &[base, result]) => {
            pointers::suspicion(&at, module, valid, [base, result])
        }
        _ => None,
    };
    ([suspect.unwrap_or(failed), failed], operands)
}

/// The records, and then what only they pointed to. Without optimisation nothing else would.
fn erase_unused(records: Vec<Global>) {
    let (mut pending, mut seen) = (records, HashSet::new());
    while !pending.is_empty() {
        let mut pointees = Vec::new();
        pending.retain(|&variable| seen.insert(variable));
        for variable in pending.into_iter().filter(|it| it.live_users().is_empty()) {
            let mut parts = Vec::from_iter(variable.initializer());
            while let Some(part) = parts.pop() {
                match part.as_global() {
                    Some(pointee) => {
                        pointees.extend(pointee.linkage().is_local().then_some(pointee))
                    }
                    None => parts.extend(part.operands()),
                }
            }
            variable.erase();
        }
        pending = pointees;
    }
}
