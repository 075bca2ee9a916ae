//! One manifest from those of all architectures.
//!
//! The host registers a name once for all of them, and HIP aborts if the one
//! that runs lacks it, so any disagreement is a compile error.

use std::collections::HashMap;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::annotation::Annotations;
use devshadow_formats::manifest::{Manifest, StackGrowth, Variable};

use crate::tool::Tools;

const HELP: &str =
    "make the pass add the same variable for every architecture, or leave it out with `exclude=`";

pub fn merge(mut images: Vec<(String, Vec<Manifest>)>, tools: Tools) -> Result<Option<Manifest>> {
    let Some(first) = images.iter().find_map(|(_, manifests)| manifests.first()) else {
        return Ok(None);
    };
    let mut merged = Manifest::new(first.language, first.source.clone(), first.cuid.clone());
    merged.gather.clone_from(&first.gather);

    tools.iter().try_for_each(|tool| tool.merge(&mut images, &mut merged))?;

    let (mut archs, mut annotated) = (Vec::new(), Vec::new());
    for (arch, mut manifests) in images {
        if !manifests.iter().any(|manifest| manifest.gather == merged.gather) {
            merged.gather = None;
        }
        let (mut variables, mut annotations) = (Vec::new(), Annotations::new());
        // The first to list a variable describes it.
        for annotated in manifests.iter_mut().rev() {
            annotations.append(&mut annotated.annotations);
        }
        annotated.push((arch.clone(), annotations));
        for manifest in manifests {
            merged.stack = StackGrowth::most(merged.stack.into_iter().chain(manifest.stack));
            variables.extend(manifest.variables);
        }
        let mut seen = std::collections::HashSet::new();
        variables.retain(|variable| seen.insert(variable.symbol.clone()));
        archs.push((arch, variables));
    }

    let (first_arch, mut variables) = archs.remove(0);
    for (arch, others) in &archs {
        variables = reconcile((&first_arch, variables), (arch, others))?;
    }
    merged.variables = variables;
    merged.annotations = same_annotations(&merged, annotated)?;
    Ok((!merged.variables.is_empty()).then_some(merged))
}

/// The host cannot tell which architecture's code has run, and would show the wrong labels.
fn same_annotations(merged: &Manifest, mut all: Vec<(String, Annotations)>) -> Result<Annotations> {
    let (arch, first) = all.swap_remove(0);
    for (other_arch, other) in &all {
        let differs = |it: &&Variable| first.get(&it.symbol) != other.get(&it.symbol);
        if let Some(Variable { name, symbol, .. }) = merged.variables.iter().find(differs) {
            let stream = first.get(symbol).and_then(|it| it.stream.as_ref());
            fail!(
                "`{}` has other labels or fields for {arch} than for {other_arch}", stream.map_or(name, |it| &it.name).readable();
                "make the pass give the same for every architecture, or build for one at a time"
            );
        }
    }
    Ok(first)
}

fn reconcile(
    (arch, variables): (&str, Vec<Variable>),
    (other_arch, others): (&str, &[Variable]),
) -> Result<Vec<Variable>> {
    let mut unmatched: HashMap<_, _> = others.iter().map(|other| (&other.name, other)).collect();
    let mut agreed = Vec::new();
    for mut variable in variables {
        let name = || variable.name.readable();
        let other = match unmatched.remove(&variable.name) {
            Some(other) => other,
            None if variable.maybe_source => continue,
            None => fail!("`{}` exists for {arch}, but not for {other_arch}", name(); "{HELP}"),
        };
        match difference(&variable, other) {
            Some(_) if variable.maybe_source && other.maybe_source => continue,
            Some([one, another]) => {
                fail!("`{}` {one} for {arch}, but {another} for {other_arch}", name(); "{HELP}")
            }
            None => {}
        }
        variable.unused &= other.unused;
        variable.size = variable.size.max(other.size);
        variable.align = variable.align.max(other.align);
        agreed.push(variable);
    }
    if let Some(extra) =
        others.iter().find(|other| !other.maybe_source && unmatched.contains_key(&other.name))
    {
        fail!("`{}` exists for {other_arch}, but not for {arch}", extra.name.readable(); "{HELP}");
    }
    Ok(agreed)
}

fn difference(one: &Variable, other: &Variable) -> Option<[String; 2]> {
    if one.initial != other.initial {
        return Some(["has one first value", "another"].map(String::from));
    }
    let properties: [fn(&Variable) -> String; 4] = [
        |variable| {
            variable.role().map_or(format!("has {} bytes", variable.size), |_| String::new())
        },
        |variable| format!("is {}", variable.kind),
        |variable| {
            format!("is in {} memory", if variable.constant { "constant" } else { "global" })
        },
        |variable| format!("is named `{}`", variable.symbol),
    ];
    properties
        .into_iter()
        .map(|describe| [describe(one), describe(other)])
        .find(|[one, other]| one != other)
}
