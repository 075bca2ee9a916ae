//! Turning the stores to a stream into placeholders, and refusing any other use of it.

use std::collections::HashSet;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::limits;

use super::record::{APPEND, Pieces};
use crate::llvm::{Builder, Global, Value};

const HOW_TO_APPEND: &str = "append with one volatile store or copy of the whole variable, or in source with `devshadow_append`";

/// Returns whether it found any store.
pub fn replace_stores(stream: Global) -> Result<bool> {
    let (module, shown) = (stream.module(), || stream.name().readable());
    module.ensure_layout();
    let most = limits::RECORD_BYTES.most;
    let Some(size @ 1..) = stream.size().filter(|&size| size <= most) else {
        fail!("a record of stream `{}` has {} bytes, and must have from 1 to {most}", shown(), stream.size().unwrap_or(0); "give the variable the type of one record");
    };
    let (mut stores, mut seen, mut pending) = (Vec::new(), HashSet::new(), stream.live_users());
    let is_stream = |pointer: Value| module.base_and_offset(pointer) == (*stream, 0);
    while let Some(user) = pending.pop() {
        if !seen.insert(user) || APPEND.is_called_by(user) {
            continue;
        }
        let place = match user.as_global() {
            Some(list) if list.name_starts_with("llvm.") => continue,
            Some(other) => format!("`{}`", other.name().readable()),
            None if !user.is_instruction()
                || ["addrspacecast", "getelementptr"].contains(&user.opcode()) =>
            {
                pending.extend(user.users());
                continue;
            }
            None if user.volatile_target().is_some_and(is_stream) && is_whole(stream, user) => {
                stores.push(user);
                continue;
            }
            None => {
                format!("a `{}` in `{}`", user.opcode(), user.block().function().name().readable())
            }
        };
        fail!("stream `{}` is used by {place}, which is no append", shown(); "{HOW_TO_APPEND}");
    }
    stores.iter().rev().for_each(|&store| replace(stream, size, store));
    Ok(!stores.is_empty())
}

fn is_whole(stream: Global, store: Value) -> bool {
    let operands = store.operands();
    match store.opcode() {
        // An integer of 24 bytes is padded to 32 in an array, but not when it is stored.
        "store" if Some(operands[0].ty().bits().into()) == stream.size().map(|it| 8 * it) => true,
        "store" => Some(stream.module().size_of(operands[0].ty())) == stream.size(),
        _ => operands[2].as_integer() == stream.size(),
    }
}

fn replace(stream: Global, size: u64, store: Value) {
    let (module, operands, at) = (stream.module(), store.operands(), Builder::before(store));
    let pieces = Pieces::of(size).ty(module);
    let source = match store.opcode() {
        // By way of a stack slot, which the optimiser or the backend takes apart.
        "store" => {
            let start = Builder::before(store.block().function().first_instruction());
            let slot = start.alloca(operands[0].ty(), stream.alignment().max(16));
            at.store(pieces.zero(), slot);
            at.store(operands[0], slot);
            slot
        }
        _ => operands[1],
    };
    let arguments = [stream.cast_to(module.ptr()), at.unaligned_load(pieces, source)];
    APPEND.insert(&at, module.void(), &arguments);
    store.erase_instruction();
}
