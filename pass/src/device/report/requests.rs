//! Turning the calls that ask for a report into checks.
//!
//! A pass calls `void @devshadow_report(i1 failed, ptr check, ptr message, ...)`, and the call's debug
//! location is the place. The macro in `devshadow.h` calls a template that also takes a file and a line.

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::finding::{OPERAND_WORDS, Site};
use devshadow_formats::message::{self, Conversion};

use super::checks::Checks;
use crate::job::Context;
use crate::llvm::{Builder, Global, Location, Shape, Value};

const FROM_PASS: &str = "devshadow_report";
const FROM_SOURCE: &str = "_Z20devshadow_report_at_I";

const USAGE: &str = "give a condition, a check's name and a message as constant strings, and a value for each of the message's `%d`, `%u`, `%x`, `%p` and `%g`";

/// Returns whether there was any call.
pub fn take_requests(cx: &Context, checks: &mut Checks) -> Result<bool> {
    let is_request = |it: &Global| it.has_name(FROM_PASS) || it.name_starts_with(FROM_SOURCE);
    let mut has_changed = false;
    for function in cx.module.functions().into_iter().filter(is_request) {
        for call in function.calls() {
            take(cx, checks, call, !function.has_name(FROM_PASS))?;
            call.erase_with_dead_operands();
            has_changed = true;
        }
    }
    Ok(has_changed)
}

fn take(cx: &Context, checks: &mut Checks, call: Value, has_place: bool) -> Result<()> {
    let (function, at) = (call.block().function().name(), Builder::before(call));
    let operands = call.operands();
    let (place, rest) = match &operands[..] {
        [file, line, rest @ ..] if has_place => (given_place(cx, *file, *line), rest),
        all => (call.location(), all),
    };
    let parts = match rest {
        [failed, check, message, values @ .., _callee] if failed.ty().bits() != 0 => {
            check.pointed_text().zip(message.pointed_text()).map(|texts| (*failed, texts, values))
        }
        _ => None,
    };
    let Some((failed, (check, message), values)) = parts else {
        fail!("a report in `{}` has no condition, or a name or message that is not constant", function.readable(); "{USAGE}");
    };
    let conversions = Vec::from_iter(message::conversions(&message.to_string()));
    let words = conversions.iter().zip(values).map(|(&it, &value)| as_word(&at, it?, value));
    let fits = conversions.len() == values.len() && values.len() <= OPERAND_WORDS;
    let Some(words) = words.collect::<Option<Vec<_>>>().filter(|_| fits) else {
        fail!("the values of a report in `{}` do not fit its message `{message}`, or there are more than {OPERAND_WORDS}", function.readable(); "{USAGE}");
    };
    let mut site =
        Site { check, function, details: vec![message.as_bytes().into()], ..Site::default() };
    if let Some(Location { file, folder, line, column }) = place {
        site = Site { file, folder, line, column, ..site };
    }
    let failed = if failed.ty().bits() == 1 { failed } else { at.is_nonzero(failed) };
    checks.add(call, [failed; 2], site, &words);
    Ok(())
}

fn given_place(cx: &Context, file: Value, line: Value) -> Option<Location> {
    let folder = cx.job.debug_folder().unwrap_or_default();
    Some(Location {
        file: file.pointed_text()?,
        folder,
        line: line.as_integer()? as u32,
        column: 0,
    })
}

fn as_word(at: &Builder, conversion: Conversion, value: Value) -> Option<Value> {
    Some(match (conversion, value.ty().shape()) {
        (Conversion::Float, Shape::Float { .. }) => at.as_double_bits(value),
        (Conversion::Pointer, Shape::Pointer) => at.address_as_number(value),
        (Conversion::Signed, Shape::Integer { bits: 2..=64 }) => {
            at.resize_signed(value, at.module().int(64))
        }
        (
            Conversion::Signed | Conversion::Unsigned | Conversion::Hex,
            Shape::Integer { bits: ..=64 },
        ) => value,
        _ => return None,
    })
}
