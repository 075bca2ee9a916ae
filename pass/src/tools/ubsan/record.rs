//! Reading what clang gives a handler: a record in a variable of its own, and operands.

use devshadow_formats::ubsan::{HANDLER_PREFIX, Operand, Word};

use crate::llvm::{Global, Module, Shape, Value};

/// Handlers whose operands are addresses as such, and do not stand for what is there.
const TAKE_ADDRESSES: [&str; 3] = ["type_mismatch_v1", "pointer_overflow", "alignment_assumption"];

/// The record as it would lie in memory. Nothing if it is not one of clang's.
pub fn words(record: Global) -> Option<Vec<Word>> {
    let (module, mut words) = (record.module(), Vec::new());
    words.resize(record.size()?.div_ceil(8) as usize, Word::Plain(0));
    fill(module, &mut words, record.initializer()?, 0)?;
    (words.len() >= 2).then_some(words)
}

fn fill(module: Module, words: &mut [Word], value: Value, offset: u64) -> Option<()> {
    match (value.ty().shape(), &mut words[offset as usize / 8]) {
        _ if value.is_zero() => {}
        (Shape::Integer { .. }, Word::Plain(word)) => {
            *word |= value.as_integer()? << (offset % 8 * 8)
        }
        (Shape::Pointer, word) => {
            let pointee = value.without_casts().as_global()?.initializer()?;
            *word = Word::Pointer(module.constant_bytes(pointee)?);
        }
        (Shape::Struct(fields), _) => {
            for field in 0..fields.len() {
                let offset = offset + module.field_offset(value.ty(), field);
                fill(module, words, value.element(field)?, offset)?;
            }
        }
        _ => return None,
    }
    Some(())
}

/// How `handler` takes `argument`, and the address that it is, unless it is a plain word.
pub fn operand(module: Module, handler: &str, argument: Value) -> (Operand, Value) {
    if argument.opcode() != "ptrtoint" || TAKE_ADDRESSES.contains(&handler) {
        return (Operand::Word, argument);
    }
    let address = argument.operands()[0];
    // The program's own `(long)&x + 1` has another user.
    let is_for_handlers = argument
        .users()
        .iter()
        .all(|user| user.callee().is_some_and(|it| it.name_starts_with(HANDLER_PREFIX)));
    let holds_wide_value = address
        .users()
        .iter()
        .any(|user| user.opcode() == "store" && module.size_of(user.operands()[0].ty()) == 16);
    match handler {
        "nonnull_return_v1" | "nullability_return_v1" => (Operand::Location, address),
        _ if is_for_handlers && holds_wide_value => (Operand::Wide, address),
        _ => (Operand::Word, argument),
    }
}

/// The file of a function's `return` statements, each of which stores its location for `loaded`.
pub fn file_of_returns(loaded: Value) -> Option<Word> {
    let stores = loaded.operands().first()?.users().into_iter().filter(|it| it.opcode() == "store");
    let mut locations = stores.filter_map(|store| store.operands()[0].without_casts().as_global());
    words(locations.next()?)?.into_iter().next()
}
