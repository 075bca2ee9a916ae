//! Finding the code that may wait for another block.
//!
//! Such a wait ends only if the other block is resident, so the launch depends on how many fit.
//! Every form of it, `grid.sync()` included, is a loop that polls global memory.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::device::counters;
use crate::ir::{calls, graph};
use crate::job::Context;
use crate::llvm::{Global, Value};

/// The functions that may wait, with their callers.
pub fn waiting(cx: &Context) -> HashSet<Global> {
    let mut functions = cx.module.functions();
    // Our own helpers wait for the host, which needs no room on the GPU.
    functions.retain(|it| !it.name_starts_with("__devshadow_"));
    if asks_for_cooperative_launch(cx) {
        return functions.into_iter().collect();
    }
    let with_all_callers = |found: Vec<Global>| {
        let mut all = calls::with_callers(found);
        let is_target =
            |it: &Global| !it.has_kernel_convention() && calls::is_called_indirectly(*it);
        if all.iter().any(is_target) {
            all.extend(calls::with_callers(calls::indirect_callers(cx.module)));
        }
        all
    };
    let pollers = functions.iter().copied().filter(|it| it.instructions().any(polls));
    let pollers = with_all_callers(pollers.collect());
    let may_poll = |it: Value| {
        let callee = it.callee().and_then(Value::as_global);
        polls(it) || calls::is_indirect(it) || callee.is_some_and(|it| pollers.contains(&it))
    };
    let waits = |function: &Global| {
        let edges = function.blocks().into_iter().map(|block| (block, block.successors()));
        graph::cycles(edges).concat().into_iter().flat_map(|it| it.instructions()).any(may_poll)
            || function.instructions().any(is_polling_loop)
    };
    with_all_callers(functions.into_iter().filter(|it| pollers.contains(it) && waits(it)).collect())
}

/// CUB's and Thrust's kernels wait only for blocks that have started before, so any number may be resident.
pub fn only_looks_back(kernel: Global) -> bool {
    ["_ZN3cub", "_ZN6thrust"].iter().any(|start| kernel.name_starts_with(start))
}

/// Such a launch is refused unless all its blocks fit, even if the kernel never waits. Device IR
/// holds no host code, so only the source shows it.
fn asks_for_cooperative_launch(cx: &Context) -> bool {
    let path = cx.module.source_name();
    let source = cx.job.compiles_gpu_source().then(|| fs::read(OsStr::from_bytes(path.as_bytes())));
    let source = source.and_then(Result::ok).unwrap_or_default();
    let text = String::from_utf8_lossy(&source);
    ["LaunchCooperativeKernel", "LaunchAttributeCooperative", "LAUNCH_ATTRIBUTE_COOPERATIVE"]
        .iter()
        .any(|name| text.contains(name))
}

fn polls(instruction: Value) -> bool {
    match instruction.assembly_text() {
        Some(text) => is_polling_assembly(&String::from_utf8_lossy(&text)),
        None => {
            instruction.observes_other_blocks()
                || instruction.callee().is_some_and(|callee| {
                    ["llvm.nvvm.membar.", "llvm.nvvm.atomic."]
                        .iter()
                        .any(|it| callee.name_starts_with(it))
                })
        }
    }
}

fn is_polling_assembly(text: &str) -> bool {
    const PAST_THE_CACHE: [&str; 6] = ["volatile", "acquire", "relaxed", "mmio", "cg", "cv"];
    let is_polling = |word: &str| match Vec::from_iter(word.split('.'))[..] {
        ref parts if parts.iter().any(|part| part.starts_with("shared")) => false,
        ["ld", ref qualifiers @ ..] => qualifiers.iter().any(|it| PAST_THE_CACHE.contains(it)),
        ["atom", _, ..] | ["membar" | "fence", .., "gl" | "gpu" | "sys"] => true,
        _ => false,
    };
    !counters::is_own_assembly(text) && text.split([' ', '\t', '\n', ';', '{']).any(is_polling)
}

/// A whole wait can be one piece of assembly.
fn is_polling_loop(instruction: Value) -> bool {
    let text = instruction.assembly_text().unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    text.contains("bra") && is_polling_assembly(&text)
}
