//! Finding what SanitizerCoverage has added to a device module, and taking it out again.
//!
//! A hook that the device code defines is the user's own, and its calls stay.

use crate::ir::{calls, special_arrays};
use crate::job::Context;
use crate::llvm::{Builder, Global, Module, Value};

const HOOK_PREFIX: &str = "__sanitizer_cov_";
const CONSTRUCTORS: &str = "llvm.global_ctors";

/// Fuzzers take no hint from a `switch` on smaller numbers, which they soon hit by chance.
const SMALLEST_CASE: u64 = 256;

#[derive(Default)]
pub struct Sites {
    /// An instruction on each edge.
    pub edges: Vec<Value>,
    /// An instruction before each comparison, with the integers that are compared.
    pub comparisons: Vec<(Value, [Value; 2])>,
    /// The pass's instructions, which all go.
    added: Vec<Value>,
}

pub fn find(cx: &mut Context) -> Sites {
    let mut sites = Sites::default();
    for hook in cx.module.functions().into_iter().filter(|it| it.name_starts_with(HOOK_PREFIX)) {
        let (name, calls) = (hook.name().to_string(), hook.calls());
        let kind = &name[HOOK_PREFIX.len()..];
        if !hook.is_declaration() {
            warn_if_shared(cx, &name);
        } else if kind.starts_with("trace_") {
            match kind.trim_end_matches(char::is_numeric) {
                "trace_pc_guard_init" => continue,
                "trace_pc" | "trace_pc_guard" => sites.edges.extend(&calls),
                "trace_cmp" | "trace_const_cmp" => {
                    let sides = |&call: &Value| (call, [0, 1].map(|it| call.operands()[it]));
                    sites.comparisons.extend(calls.iter().map(sides));
                }
                "trace_switch" => sites.comparisons.extend(calls.iter().flat_map(|&it| cases(it))),
                _ => warn_if_called(cx, &name, &calls),
            }
            sites.added.extend(calls);
        } else if ["load", "store"].contains(&kind.trim_end_matches(char::is_numeric)) {
            warn_if_called(cx, &name, &calls);
            sites.added.extend(calls);
        }
    }
    // An inline counter or flag is loaded, and then stored.
    for access in arrays(cx.module, &["__sancov_cntrs", "__sancov_bools"]).flat_map(accesses) {
        sites.edges.extend((access.opcode() == "load").then_some(access));
        sites.added.push(access);
    }
    sites
}

fn warn_if_called(cx: &mut Context, hook: &str, calls: &[Value]) {
    if !calls.is_empty() {
        let message = format!("device code does not define `{hook}`, so only host code calls it");
        cx.report
            .warn(message, "define it as a `used` device function, in a file given to `-include`");
    }
}

fn warn_if_shared(cx: &mut Context, hook: &str) {
    if cx.job.is_relocatable() == Some(true)
        && !cx
            .module
            .function(hook)
            .is_some_and(|it| it.linkage().may_merge() || it.linkage().is_local())
    {
        let message = format!(
            "only this file's device code calls `{hook}`; other files report to the host's hook"
        );
        cx.report.warn(
            message,
            "make it `inline` and `used`, in a file that each compile is given with `-include`",
        );
    }
}

/// The hook takes the value, and an array of the cases after their number and their width.
fn cases(call: Value) -> Vec<(Value, [Value; 2])> {
    let (module, operands) = (call.block().function().module(), call.operands());
    let table = operands[1].without_casts().as_global().and_then(Global::initializer);
    let mut numbers = (0..).map_while(|index| table?.element(index)?.as_integer()).skip(1);
    let Some(bits @ (16 | 32 | 64)) = numbers.next() else { return Vec::new() };
    let ty = module.int(bits as u32);
    let value = Builder::before(call).resize(operands[0], ty);
    numbers
        .filter(|&case| case >= SMALLEST_CASE)
        .map(|it| (call, [ty.constant(it), value]))
        .collect()
}

fn arrays(module: Module, sections: &[&str]) -> impl Iterator<Item = Global> {
    let is_in = move |it: &Global| sections.iter().any(|name| it.section().starts_with(name));
    module.definitions().into_iter().filter(is_in)
}

fn accesses(array: Global) -> Vec<Value> {
    let (mut found, mut pending) = (Vec::new(), array.users());
    while let Some(user) = pending.pop() {
        match user.opcode() {
            "load" | "store" => found.push(user),
            "" => {}
            _ => pending.extend(user.users()),
        }
    }
    found
}

pub fn erase(module: Module, sites: Sites) {
    let (loads, others): (Vec<_>, Vec<_>) =
        sites.added.into_iter().partition(|it| it.opcode() == "load");
    for load in loads {
        load.replace_uses_with(load.ty().constant(1));
        load.erase_instruction();
    }
    others.into_iter().for_each(Value::erase_with_dead_operands);
    erase_constructors(module);
    let is_added = |it: &Global| {
        ["__sancov_", "__start___sancov", "__stop___sancov"]
            .iter()
            .any(|start| it.name_starts_with(start))
    };
    let added = Vec::from_iter(module.variables().into_iter().filter(is_added));
    special_arrays::release(module, &added);
    added.into_iter().filter(|it| it.live_users().is_empty()).for_each(Global::erase);
    number_guards(module);
}

/// Each only hands an array to a hook, which on the device has nothing to do unless the user defines it.
fn erase_constructors(module: Module) {
    let mut needless = module.functions();
    needless.retain(|&function| {
        function.name_starts_with("sancov.module_ctor")
            && calls::callees(function).all(Global::is_declaration)
    });
    let mut entries = special_arrays::elements(module, CONSTRUCTORS);
    let is_for = |entry: &Value, function: &Global| entry.element(1) == Some(**function);
    entries.retain(|entry| !needless.iter().any(|function| is_for(entry, function)));
    special_arrays::set_elements(module, CONSTRUCTORS, &entries);
    special_arrays::erase(module, &needless);
}

/// Guards are left only for the user's own hook. A constructor numbers those of host code from one.
fn number_guards(module: Module) {
    let mut numbers = (1..).map(|number| module.i32(number));
    for guards in arrays(module, &["__sancov_guards"]) {
        let own = Vec::from_iter(numbers.by_ref().take(guards.size().unwrap_or(0) as usize / 4));
        guards.set_initializer(module.int(32).constant_array(&own));
    }
}
