//! Which of a device module's globals belong to a tool. Code that uses none of them is the plain build's.

use std::collections::HashSet;

use devshadow_formats::Name;
use devshadow_formats::manifest::{Kind, Manifest};

use crate::job::Job;
use crate::llvm::{Global, Module};
use crate::variables::select::choose::Choice;
use crate::variables::select::origin::{Origin, Origins};

pub struct Additions {
    /// Nothing for IR from a file, which we have not seen before its passes.
    declared_at_start: Option<HashSet<Name>>,
    names: HashSet<Name>,
}

impl Additions {
    pub fn at_start(module: Module, job: &Job) -> Self {
        let declared_at_start = job.starts_from_source().then(|| declarations(module).collect());
        Self { declared_at_start, names: HashSet::new() }
    }

    /// Must come after the last pass, and before any variable is renamed.
    pub fn note(&mut self, module: Module, job: &Job, origins: &Origins, choices: &[Choice]) {
        let defined = origins.definitions().iter().filter(|it| it.origin == Origin::Pass);
        let is_new =
            |name: &Name| self.declared_at_start.as_ref().is_some_and(|it| !it.contains(name));
        let declared = Vec::from_iter(declarations(module).filter(is_new));
        // A pass may call hooks that are in the source, whose variables are marked there.
        let is_marked = |it: &&Choice| it.kind == Kind::Device && !it.maybe_source;
        let marked = choices.iter().filter(is_marked).filter(|_| job.has_other_plugins());
        self.names.extend(defined.map(|it| it.name.clone()).chain(declared));
        self.names.extend(marked.map(|it| it.variable.name()));
    }

    /// `manifest` says what each variable is called by now.
    pub fn globals(&self, module: Module, manifest: &Manifest) -> Vec<Global> {
        let renamed = manifest.variables.iter().filter(|it| self.names.contains(&it.name));
        let symbols = HashSet::<Name>::from_iter(renamed.map(|it| it.symbol.as_str().into()));
        let is_added = |it: &Global| {
            ["__devshadow_", "__sancov_"].iter().any(|prefix| it.name_starts_with(prefix))
                || [&self.names, &symbols].iter().any(|names| names.contains(&it.name()))
        };
        module.variables().into_iter().chain(module.functions()).filter(is_added).collect()
    }
}

fn declarations(module: Module) -> impl Iterator<Item = Name> {
    let globals = module.variables().into_iter().chain(module.functions());
    globals.filter(|it| it.is_declaration() && !it.name_starts_with("llvm.")).map(|it| it.name())
}
