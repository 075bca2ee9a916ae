//! Keeping every launch that works in the plain build working, whichever tools have added code.
//!
//! Instrumented code needs more registers and more stack, and a launch can depend on both:
//!
//! | What is kept     | For                                   | By                              |
//! |------------------|---------------------------------------|---------------------------------|
//! | The largest block | Every kernel                         | A launch bound                  |
//! | Resident blocks  | Kernels that may wait for other blocks | A limit on registers           |
//! | Recursion depth  | Functions that may call themselves    | A larger stack, set at run time |
//!
//! What the plain build uses is learned by compiling it. That takes time, so it is done only where
//! a guess could be wrong or costly.

mod exported;
mod pressure;
mod registers;
mod stack;
mod usage;
mod waits;

use std::collections::HashSet;

use devshadow_formats::manifest::{Language, StackGrowth};

use self::usage::Meter;
use crate::ir::{calls, images};
use crate::job::{Context, rerun};
use crate::llvm::{Global, Value};

/// The code that differs from the plain build's.
struct Changed {
    /// Every function that is instrumented, or that may call one that is.
    functions: HashSet<Global>,
    /// Those of them that are kernels, in the module's order.
    kernels: Vec<Global>,
}

/// Runs when the code is final. `added` are the globals that tools have added; code that uses none
/// of them is as in the plain build. `is_dense` says that nearly every statement is instrumented.
pub fn preserve(
    cx: &mut Context,
    language: Language,
    added: impl IntoIterator<Item = Global>,
    is_dense: bool,
) -> Option<StackGrowth> {
    let changed = Changed::by(cx, added);
    if changed.functions.is_empty() {
        return None;
    }
    let mut meter = Meter::new(cx.job, cx.module, language);
    let recursive = stack::recursive(cx, &changed);
    match language {
        Language::Cuda => registers::limit(cx, &changed, &mut meter, is_dense, &recursive),
        Language::Hip => registers::keep_waves(cx, &changed, &mut meter),
    }
    stack::growth(cx, &recursive, &mut meter)
}

impl Changed {
    fn by(cx: &Context, added: impl IntoIterator<Item = Global>) -> Self {
        let mut kernels = images::kernels(cx.module);
        let is_kernel: HashSet<_> = kernels.iter().copied().collect();
        let mut functions = calls::with_callers(users_of(added));
        if functions.iter().any(|it| !is_kernel.contains(it) && calls::is_called_indirectly(*it)) {
            functions.extend(calls::with_callers(calls::indirect_callers(cx.module)));
        }
        if rerun::nvcc().is_some() {
            // Any kernel may need more registers from clang than it did from nvcc.
            let bounded = cx.module.bounded_kernels();
            functions.extend(
                kernels.iter().filter(|it| !bounded.contains_key(it) && !it.is_declaration()),
            );
        }
        functions.retain(|it| !it.name_starts_with("__devshadow_"));
        kernels.retain(|kernel| functions.contains(kernel));
        Self { functions, kernels }
    }
}

/// The functions that name one of `globals`, or a constant that holds its address.
fn users_of(globals: impl IntoIterator<Item = Global>) -> HashSet<Global> {
    let (mut functions, mut seen) = (HashSet::new(), HashSet::new());
    let mut pending: Vec<Value> = globals.into_iter().map(|global| *global).collect();
    while let Some(value) = pending.pop() {
        if value.is_instruction() {
            functions.insert(value.block().function());
        } else if seen.insert(value) {
            pending.extend(value.users());
        }
    }
    functions
}
