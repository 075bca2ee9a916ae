//! Limits on registers under `-fgpu-rdc`.
//!
//! `ptxas` compiles an *exported* function, one that another unit or a pointer can reach, on its
//! own and with no limit. PTX cannot give it one, and a kernel with a limit that calls it is refused.
//! But an internal function takes the lowest limit of the kernels that call it. So the code moves to
//! an internal function, which the exported one calls, and so does a kernel that is never launched.
//!
//! The device link refuses a limited kernel if a function in another unit needs more registers. So
//! code that calls into other units gets a limit only if it is measured to need one.

use std::collections::{BTreeMap, HashMap, HashSet};

use devshadow_common::registers::FOR_ANY_BLOCK;
use devshadow_formats::Name;

use super::Changed;
use super::usage::Meter;
use crate::ir::variants::{self, Kind};
use crate::ir::{calls, images, special_arrays};
use crate::job::Context;
use crate::llvm::{Builder, Global, Linkage, Module};

pub struct Functions {
    module: Module,
    /// Empty for a whole program.
    exported: Vec<Global>,
    /// Those that are instrumented.
    changed: Vec<Global>,
    /// The functions that may call code which we cannot see.
    open: HashSet<Global>,
    /// What each function needs now. Nothing if that is not known.
    registers: Option<HashMap<Name, u32>>,
    may_limit_open: bool,
}

impl Functions {
    pub fn of(cx: &Context, changed: &Changed, meter: &Meter) -> Self {
        let (module, kernels) = (cx.module, images::kernel_set(cx.module));
        let all = if cx.job.is_relocatable() == Some(false) { vec![] } else { module.functions() };
        let (elsewhere, mut exported): (Vec<_>, Vec<_>) = all
            .into_iter()
            .filter(|it| !kernels.contains(it))
            .partition(|it| calls::is_in_other_unit(*it));
        exported.extend(elsewhere.iter().filter(|it| !it.is_declaration()));
        exported.retain(|&it| {
            !it.is_declaration() && (!it.linkage().is_local() || calls::is_called_indirectly(it))
        });
        let indirect =
            (cx.job.is_relocatable() != Some(false)).then(|| calls::indirect_callers(module));
        let callers =
            elsewhere.iter().flat_map(|it| it.calls()).map(|call| call.block().function());
        let open = calls::with_callers(callers.chain(indirect.into_iter().flatten()));
        let is_changed = |it: &Global| changed.functions.contains(it);
        let is_worthwhile = !exported.is_empty() || open.iter().any(is_changed);
        Self {
            module,
            changed: exported.iter().copied().filter(is_changed).collect(),
            exported,
            open,
            registers: is_worthwhile.then(|| Some(meter.current().ok()?.registers)).flatten(),
            may_limit_open: !cx.options.unlimited_callers,
        }
    }

    /// Whether it, or a function that it calls in this unit, may need more than `most` registers.
    fn exceeds(&self, function: Global, most: u32) -> bool {
        self.registers.as_ref().is_none_or(|registers| {
            let mut all = calls::with_callees([function]).into_iter();
            all.any(|it| registers.get(&it.name()).is_some_and(|&count| count > most))
        })
    }

    pub fn any_exceeds(&self, most: u32) -> bool {
        self.changed.iter().any(|&it| self.exceeds(it, most))
    }

    pub fn may_limit(&self, function: Global, most: u32) -> bool {
        !self.open.contains(&function) || self.may_limit_open && self.exceeds(function, most)
    }

    /// Holds each instrumented function to `most` of it, and lets those that `limited_kernels` call
    /// take those kernels' limits. Returns the kernels that it has added.
    pub fn limit(self, limited_kernels: &[Global], most: impl Fn(Global) -> u32) -> Vec<Global> {
        let mut by_limit = BTreeMap::<_, Vec<_>>::new();
        // What a pointer leads to can only be limited for the whole file, by `devshadow cc`.
        let is_shared = self.changed.iter().any(|&it| calls::is_called_indirectly(it));
        for &function in self.changed.iter().filter(|it| !it.is_variadic()) {
            let most = if is_shared { FOR_ANY_BLOCK } else { most(function) };
            if self.exceeds(function, most) && self.may_limit(function, most) {
                by_limit.entry(most).or_default().push(function);
            }
        }
        let limited = by_limit.values().flatten().chain(limited_kernels).copied();
        let reached = calls::with_callees(limited);
        let movable = self.exported.iter().filter(|it| reached.contains(it) && !it.is_variadic());
        let bodies: HashMap<_, _> =
            movable.map(|&it| (it, variants::move_code(it, Kind::Body, 0))).collect();
        let add = |(most, functions): (u32, Vec<Global>)| {
            add_limiting_kernel(self.module, most, functions.iter().map(|it| bodies[it]))
        };
        by_limit.into_iter().map(add).collect()
    }
}

fn add_limiting_kernel(module: Module, most: u32, callees: impl Iterator<Item = Global>) -> Global {
    let name = format!("__devshadow_limit_{most}");
    let name = (0..).map(|it| format!("{name}_{it}")).find(|it| module.get(it).is_none());
    let kernel =
        module.add_function(name.expect("the range is endless"), module.void().function(&[]));
    let body = Builder::starting(kernel.set_linkage(Linkage::Internal));
    for callee in callees {
        let arguments = (0..callee.parameter_count()).map(|it| callee.parameter(it).ty().zero());
        body.call_as_declared(callee, &Vec::from_iter(arguments));
        kernel.take_target_from(callee);
    }
    body.ret(None);
    kernel.make_cuda_kernel();
    kernel.set_most_registers(most);
    special_arrays::keep_alive(module, &[kernel]);
    kernel
}
