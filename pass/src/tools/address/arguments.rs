//! Bounds that follow a pointer into a call.
//!
//! The directory knows no variable. So a function that may be given one's address moves to a variant,
//! whose callers add two words for each pointer: its origin, and the variable's size or zero.

use std::collections::{HashMap, HashSet};

use super::bounds::Locator;
use super::origins::{self, Origins};
use crate::ir::target::GENERIC_SPACE;
use crate::ir::variants::{self, Kind};
use crate::ir::{calls, images};
use crate::job::Context;
use crate::llvm::{Global, Linkage, Value};

/// By each variant, the indices of its pointers. Their words are its last parameters, in that order.
pub struct Variants(HashMap<Global, Vec<u32>>);

impl Variants {
    /// `functions` are those that get checks.
    pub fn make(cx: &Context, functions: &[Global]) -> Self {
        let is_relocatable = cx.job.is_relocatable() == Some(true);
        // Any other unit may pass a variable to such a function.
        let is_exported = |it: &Global| {
            is_relocatable && it.linkage() == Linkage::External && !it.is_declaration()
        };
        let kernels = images::kernel_set(cx.module);
        let mut able = HashSet::<_>::from_iter(cx.module.functions());
        able.retain(|&it| !kernels.contains(&it) && can_have_variant(it, is_relocatable));
        let mut wanted = HashSet::<_>::from_iter(able.iter().copied().filter(is_exported));
        let mut pending = functions.to_vec();
        while let Some(caller) = pending.pop() {
            for callee in given_variables(caller, wanted.contains(&caller)) {
                pending.extend((able.contains(&callee) && wanted.insert(callee)).then_some(callee));
            }
        }
        let make = |function: Global| {
            let pointers = pointers(function);
            let more = 2 * pointers.len() as u32;
            let variant = match (function.is_declaration(), is_exported(&function)) {
                (true, _) => variants::stand_in(function, Kind::Bounded, more),
                (_, false) => variants::move_code(function, Kind::Bounded, more),
                (_, true) => variants::move_code(function, Kind::Bounded, more)
                    .set_linkage(Linkage::External)
                    .set_visibility(function.visibility()),
            };
            (variant, pointers)
        };
        Self(cx.module.functions().into_iter().filter(|it| wanted.contains(it)).map(make).collect())
    }

    /// The two words of each of the function's pointers that has them.
    pub fn given(&self, function: Global) -> HashMap<Value, [Value; 2]> {
        let parameter = |index| function.parameter(index);
        self.words(function)
            .map(|(pointer, words)| (parameter(pointer), words.map(parameter)))
            .collect()
    }

    /// Fills in the words of each call that `function` makes.
    pub fn pass(&self, function: Global, locator: &mut Locator) {
        for call in Vec::from_iter(function.instructions()) {
            for (pointer, words) in
                call.callee().and_then(Value::as_global).into_iter().flat_map(|it| self.words(it))
            {
                let object = locator.object(call.operands()[pointer as usize]);
                words
                    .into_iter()
                    .zip(object)
                    .for_each(|(index, word)| call.set_operand(index as usize, word));
            }
        }
    }

    fn words(&self, function: Global) -> impl Iterator<Item = (u32, [u32; 2])> {
        self.0.get(&function).into_iter().flat_map(move |pointers| {
            let first = function.parameter_count() - 2 * pointers.len() as u32;
            pointers.iter().zip((first..).step_by(2)).map(|(&it, word)| (it, [word, word + 1]))
        })
    }
}

/// A structure that is passed by value is the callee's own.
fn pointers(function: Global) -> Vec<u32> {
    let is_pointer = |it: Value| {
        it.pointer_space() == Some(GENERIC_SPACE) && it.local_size(function.module()).is_none()
    };
    (0..function.parameter_count()).filter(|&it| is_pointer(function.parameter(it))).collect()
}

fn can_have_variant(function: Global, is_relocatable: bool) -> bool {
    let is_reachable = match function.is_declaration() {
        // CUDA's device runtime is known to the device link by its functions' names.
        true => {
            is_relocatable
                && calls::is_in_other_unit(function)
                && !["__", "cuda"].iter().any(|it| function.name_starts_with(it))
        }
        false => !calls::is_in_other_unit(function) && !function.name_starts_with("__devshadow_"),
    };
    is_reachable
        && !function.is_variadic()
        && !pointers(function).is_empty()
        && !function.instructions().chain(function.calls()).any(Value::is_must_tail_call)
}

/// The functions to which `caller` may pass a variable's address.
fn given_variables(caller: Global, may_be_given_one: bool) -> Vec<Global> {
    let mut known = Origins::default();
    let mut may_be_variable = |pointer: Value| match known.only(origins::split(pointer).0) {
        None => true,
        Some(origin) if origin.is_instruction() => origin.opcode() == "alloca",
        Some(origin) => origin.has_known_object() || may_be_given_one && !origin.is_zero(),
    };
    let callee = |call: Value| {
        let callee = call
            .callee()?
            .as_global()
            .filter(|it| it.is_function() && !it.name_starts_with("llvm."))?;
        let operands = call.operands();
        let mut given =
            pointers(callee).into_iter().filter_map(|it| operands.get(it as usize).copied());
        given.any(&mut may_be_variable).then_some(callee)
    };
    caller.instructions().filter_map(callee).collect()
}
