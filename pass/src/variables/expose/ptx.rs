//! What PTX cannot say about a variable's type or first value.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::manifest::Kind;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::ir::target::SHARED_SPACE;
use crate::llvm::{Global, Module, Shape, Value};
use crate::variables::select::choose::Choice;

/// The same contents as bytes, if the type is one that NVPTX prints wrongly or not at all.
pub fn as_bytes_if_needed(variable: Global) -> Option<Value> {
    let is_odd = |_, shape: &Shape, parts: &[bool]| match *shape {
        Shape::Integer { bits } => ![8, 16, 32, 64].contains(&bits),
        Shape::Float { bits } => bits == 16,
        Shape::Pointer => false,
        Shape::Array(..) | Shape::Struct(_) => parts.contains(&true),
        Shape::Vector(_) | Shape::Other => true,
    };
    let module = variable.module();
    let value = variable.initializer().filter(|value| value.ty().fold(&is_odd))?;
    if value.is_zero() || value.is_undef() {
        return Some(module.int(8).array(variable.size()?).zero());
    }
    Some(module.bytes(&module.constant_bytes(value)?))
}

/// Refuses initialisers on which the backend would abort, or that ptxas would reject.
pub fn check_initializers(module: Module, choices: &[Choice]) -> Result<()> {
    let stored: Vec<_> = choices
        .iter()
        .filter(|choice| choice.kind != Kind::Pinned)
        .map(|choice| choice.variable)
        .collect();
    let cyclic = in_cycles(module, &stored);
    let mut flawed = Vec::new();
    for variable in stored {
        let cycle = cyclic
            .contains(&variable)
            .then(|| "refers to itself, directly or through other variables".into());
        flawed.extend(cycle.or_else(|| flaw(variable)).map(|flaw| (variable, flaw)));
    }
    // Clang goes on to code generation after an error, and must not crash there.
    for (variable, _) in &flawed {
        variable.set_initializer(variable.value_type().zero());
    }
    match flawed.first() {
        None => Ok(()),
        Some((variable, flaw)) => fail!(
            "PTX cannot express the initialiser of `{}`: it {flaw}", variable.name().readable();
            "start it at zero, and store the value from a kernel or from the host"
        ),
    }
}

/// Every constant in a variable's initialiser, down to the globals that it names.
fn parts(variable: Global) -> Vec<Value> {
    let (mut parts, mut seen) = (Vec::from_iter(variable.initializer()), HashSet::new());
    let mut next = 0;
    while let Some(&part) = parts.get(next) {
        if part.as_global().is_none() && !part.is_block_address() {
            parts.extend(part.operands().into_iter().filter(|&operand| seen.insert(operand)));
        }
        next += 1;
    }
    parts
}

fn flaw(variable: Global) -> Option<String> {
    parts(variable).into_iter().find_map(|part| {
        if let Some(target) = part.as_global().filter(|target| target.is_variable()) {
            let has_no_address = target.address_space() == SHARED_SPACE || target.is_thread_local();
            return has_no_address.then(|| {
                format!(
                    "holds the address of `{}`, which each block or thread has its own of",
                    target.name().readable()
                )
            });
        }
        match part.opcode() {
            "" if part.is_block_address() => Some("holds the address of a basic block".into()),
            "" | "getelementptr" | "addrspacecast" | "bitcast" | "inttoptr" => None,
            "ptrtoint" if matches!(part.ty().shape(), Shape::Integer { bits: 64 }) => None,
            "ptrtoint" => Some("holds an address that is not 64 bits wide".into()),
            opcode => Some(format!("applies `{opcode}` to an address")),
        }
    })
}

/// PTX has no forward declarations, so variables must be definable in some order.
fn in_cycles(module: Module, chosen: &[Global]) -> HashSet<Global> {
    let targets = |variable| {
        parts(variable)
            .into_iter()
            .filter_map(Value::as_global)
            .filter(|target| target.is_variable())
    };
    if chosen.iter().all(|&variable| targets(variable).next().is_none()) {
        return HashSet::new();
    }
    let variables = module.variables();
    let mut graph = DiGraph::<Global, ()>::new();
    let nodes: HashMap<Global, NodeIndex> =
        variables.iter().map(|&variable| (variable, graph.add_node(variable))).collect();
    for variable in variables {
        for target in targets(variable) {
            graph.add_edge(nodes[&variable], nodes[&target], ());
        }
    }
    let is_cycle =
        |group: &Vec<NodeIndex>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
    kosaraju_scc(&graph).into_iter().filter(is_cycle).flatten().map(|node| graph[node]).collect()
}
