//! The device code that notes edges and comparisons for the host.

use std::collections::{HashMap, HashSet};

use devshadow_formats::feedback::{COMPARISONS_ROLE, EDGES_ROLE, Header};
use devshadow_formats::manifest::{Language, ROLE_PREFIX};

use super::sancov::Sites;
use crate::ir::target::GLOBAL_SPACE;
use crate::ir::{images, library};
use crate::llvm::{Builder, Global, Linkage, Module, Value};

/// A function with more sites calls the note's code, since `ptxas` is slow on so many branches.
const MOST_INLINED: usize = 256;

/// How many of a kernel's sites in loops may count in a register. Those outside loops need none.
const MOST_REGISTERS: usize = 24;

const TELL_OF_EDGE: &str = "%mark = trunc i32 %hits to i8
  store i8 %mark, ptr addrspace(1) %at.mark, align 1";

const TELL_OF_COMPARISON: &str = "%pairs = extractvalue [2 x ptr addrspace(1)] %header, 1
  %at.pair = getelementptr <2 x i64>, ptr addrspace(1) %pairs, i32 %site
  %half = insertelement <2 x i64> poison, i64 %left, i32 0
  %pair = insertelement <2 x i64> %half, i64 %right, i32 1
  store <2 x i64> %pair, ptr addrspace(1) %at.pair, align 16
  store i8 %width, ptr addrspace(1) %at.mark, align 1";

/// Returns the variables. Both exist even with no site, so that all architectures of a unit have them.
pub fn add(module: Module, language: Language, sites: &Sites) -> Vec<Global> {
    // An edge is noted as a comparison that always fails.
    let edges = Vec::from_iter(sites.edges.iter().map(|&it| (it, [0, 1].map(|it| module.i64(it)))));
    let mut load = HashMap::<_, usize>::new();
    for (place, _) in edges.iter().chain(&sites.comparisons) {
        *load.entry(place.block().function()).or_default() += 1;
    }
    let kernels = images::kernels(module).into_iter();
    let short =
        Vec::from_iter(kernels.filter(|it| load.get(it).is_some_and(|&it| it <= MOST_INLINED)));
    let alone = counted_alone(&short, edges.iter().chain(&sites.comparisons).map(|it| it.0));
    let kinds = [
        (EDGES_ROLE, &edges, TELL_OF_EDGE),
        (COMPARISONS_ROLE, &sites.comparisons, TELL_OF_COMPARISON),
    ];
    let add_kind = |(role, sites, tell): (_, &Vec<(Value, [Value; 2])>, _)| {
        let zeros = module.int(32).array(Header::variable_size(sites.len()) / 4).zero();
        let variable = module.define_variable(format!("{ROLE_PREFIX}{role}"), zeros, GLOBAL_SPACE);
        let (mut functions, mut headers) = (HashMap::new(), HashMap::new());
        for (site, &(place, sides)) in sites.iter().enumerate() {
            let (at, caller) = (Builder::before(place), place.block().function());
            let copy = (load[&caller] > MOST_INLINED).then_some(site / library::CALLS_OF_A_COPY);
            let define = || define(language, caller, tell, copy.is_none());
            let width = module.int(8).constant(u64::from(sides[0].ty().bits() / 8));
            let [left, right] = sides.map(|side| at.resize(side, module.int(64)));
            let [header, count] = match alone.contains(&place) {
                true => {
                    let load = || load_own_header(language, caller, variable);
                    [*headers.entry(caller).or_insert_with(load), new_count(caller)]
                }
                false => [module.ptr_in(GLOBAL_SPACE).array(2).zero(), module.null()],
            };
            let arguments = [*variable, header, count, module.i32(site as u64), width, left, right];
            let call = at.call(*functions.entry(copy).or_insert_with(define), &arguments);
            if copy.is_none() {
                call.inline();
            }
        }
        for header in headers.into_values() {
            let function = header.callee().and_then(Value::as_global);
            header.inline();
            function.into_iter().for_each(Global::erase);
        }
        functions.remove(&None).into_iter().for_each(Global::erase);
        variable.set_linkage(Linkage::Internal).set_alignment(32)
    };
    kinds.map(add_kind).into()
}

/// The sites that each thread of the first block counts for itself. A function that a kernel calls
/// has none, since its counts would start again with each call.
fn counted_alone(kernels: &[Global], places: impl Iterator<Item = Value>) -> HashSet<Value> {
    let loops = kernels.iter().flat_map(|kernel| kernel.loops());
    let in_loops = HashSet::<_>::from_iter(loops.flat_map(|it| it.blocks));
    let mut registers = HashMap::<_, _>::from_iter(kernels.iter().map(|&it| (it, 0)));
    let fits = |place: &Value| {
        registers.get_mut(&place.block().function()).is_some_and(|taken| {
            let needs_one = in_loops.contains(&place.block());
            *taken += usize::from(needs_one);
            !needs_one || *taken <= MOST_REGISTERS
        })
    };
    places.filter(fits).collect()
}

/// Returns the call, which is still to be inlined.
fn load_own_header(language: Language, kernel: Global, variable: Global) -> Value {
    let text = include_str!("own_header.ll");
    let function = library::define("__devshadow_own_header", text, Vec::new(), language, kernel);
    Builder::before(kernel.first_statement()).call(function, &[*variable])
}

fn new_count(kernel: Global) -> Value {
    let module = kernel.module();
    let count = Builder::before(kernel.first_instruction()).alloca(module.int(32), 4);
    let start = Builder::before(kernel.first_statement());
    start.store(module.i32(0), count);
    start.cast_pointer(count, module.ptr())
}

fn define(language: Language, caller: Global, tell: &str, is_inlined: bool) -> Global {
    let blanks = vec![
        ("tell", tell.into()),
        ("HEADER_SIZE", size_of::<Header>().to_string()),
        ("attributes", if is_inlined { "" } else { "noinline" }.into()),
    ];
    library::define("__devshadow_note_site", include_str!("note.ll"), blanks, language, caller)
}
