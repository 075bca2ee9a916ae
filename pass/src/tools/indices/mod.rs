//! `--sanitize=index-overflow`: an index that has wrapped in 32 bits.
//!
//! Unsigned arithmetic may wrap, and hashes mean it to. So the sum or product is checked only where it
//! is used as a number: there it must equal the same expression in 64 bits. This runs before the
//! optimiser, which forgets what was signed.
//!
//! | Module       | Job                                      |
//! |--------------|------------------------------------------|
//! | `expression` | An index's arithmetic, and its true value |
//! | `uses`       | Where a value is used as a number        |

mod expression;
mod uses;

use devshadow_common::diagnostic::Result;
use devshadow_common::options::{INDEX_OVERFLOW, Options};
use devshadow_formats::finding::Site;
use devshadow_formats::manifest::Language;

use self::expression::Expression;
use self::uses::Use;
use crate::device::report::{self, Checks};
use crate::ir::slots;
use crate::job::{Context, Files};
use crate::llvm::Comparison::{LLVMIntNE, LLVMIntSGE};
use crate::llvm::{Builder, Global, Value, version};
use crate::tool::{DevicePass, Tool};

const MESSAGE: &str = "index overflow: %d has become %d in 32 bits";

/// A function that returns a thread's index is inlined if it has at most this many instructions.
const MOST_INLINED: usize = 100;

pub struct Indices;

impl Tool for Indices {
    fn name(&self) -> &'static str {
        INDEX_OVERFLOW
    }

    fn is_asked_for(&self, options: &Options) -> bool {
        options.checks_indices
    }

    fn start_on_device(
        &self,
        cx: &mut Context,
        _: Language,
        checks: &mut Checks,
    ) -> Result<Box<dyn DevicePass>> {
        version::need_sanitizer()?;
        let mut files = Files::new(cx, &cx.options.sanitize_in);
        let mut functions = cx.module.functions();
        functions.retain(|function| {
            let first = function.instructions().find_map(Value::location);
            first.is_some_and(|it| files.is_wanted(it.file.as_bytes()))
        });
        functions.iter().for_each(|&it| slots::promote(it, |load| load.ty().bits() >= 32));
        for function in functions.iter().filter(|it| returns_index(**it)) {
            function
                .calls()
                .into_iter()
                .filter(|it| it.block().function() != *function)
                .for_each(Value::inline);
        }
        checks.expect();
        for it in functions.into_iter().flat_map(uses::of) {
            check(it, &mut files, checks);
        }
        Ok(Box::new(Self))
    }
}

impl DevicePass for Indices {
    fn has_work(&self) -> bool {
        true
    }

    fn finish(&mut self, _: &mut Context, _: &mut Checks) -> Result<Vec<Global>> {
        Ok(Vec::new())
    }
}

fn returns_index(function: Global) -> bool {
    let is_index = |it: Value| Expression::of(it).is_some_and(|it| it.has_launch_index);
    let mut results =
        function.instructions().filter(|it| it.opcode() == "ret").flat_map(Value::operands);
    function.instructions().count() <= MOST_INLINED
        && !function.is_variadic()
        && results.any(is_index)
}

fn check(it: Use, files: &mut Files, checks: &mut Checks) {
    let Some(expression) = Expression::of(it.value).filter(|found| it.concerns(found)) else {
        return;
    };
    let at = Builder::before(it.place);
    let word = at.module().int(64);
    let widen =
        |value| if it.is_signed { at.resize_signed(value, word) } else { at.resize(value, word) };
    let (exact, is_unclear) =
        expression.evaluate(&at, it.counter.map(|counter| (counter, widen(counter))));
    let actual = widen(it.value);
    let suspect = at.compare(exact, LLVMIntNE, actual);
    let mut failed = at.and(suspect, at.not(is_unclear));
    // `size_t left = threadIdx.x - 1; if (left < n)` relies on the wrap.
    if !it.is_accessed {
        failed = at.and(failed, at.compare(exact, LLVMIntSGE, word.zero()));
    }
    let site = Site {
        check: INDEX_OVERFLOW.into(),
        details: vec![MESSAGE.into()],
        frames: Vec::new(),
        ..report::site_of(it.value, files)
    };
    checks.add(it.place, [suspect, failed], site, &[exact, actual]);
}
