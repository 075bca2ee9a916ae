//! Adding up runs, and the counts of one function.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::path::{Path, PathBuf};

use devshadow_formats::Name;
use devshadow_formats::saved_run::{File, Function, Kind, Run, Side, Span};

/// A run in which each file, and each form of a function, stands once.
#[derive(Default)]
pub struct Sum {
    pub run: Run,
    /// For each file, the folder of a binary that was built from it. Its source may lie near.
    pub hints: Vec<Option<PathBuf>>,
    files: HashMap<(Name, Option<u64>), usize>,
    functions: HashMap<(Side, Kind, Name, Span, u64), usize>,
    hasher: RandomState,
}

impl Sum {
    pub fn add(&mut self, other: Run, hint: Option<&Path>) {
        let numbers = Vec::from_iter(other.files.into_iter().map(|file| self.add_file(file, hint)));
        for mut function in other.functions {
            function.spans_mut().for_each(|span| span.file = numbers[span.file]);
            self.add_function(function);
        }
        for (glob, has_match) in other.cover {
            *self.run.cover.entry(glob).or_default() |= has_match;
        }
        self.run.warnings.extend(other.warnings);
    }

    fn add_file(&mut self, file: File, hint: Option<&Path>) -> usize {
        let number =
            *self.files.entry((file.name.clone(), file.digest)).or_insert(self.run.files.len());
        match self.run.files.get_mut(number) {
            Some(known) => absorb_file(known, file),
            None => {
                self.run.files.push(file);
                self.hints.push(hint.map(Into::into));
            }
        }
        number
    }

    pub fn add_function(&mut self, function: Function) {
        // The forms that `#if` makes of one function have other lines or branches.
        let lines = Vec::from_iter(function.lines.iter().map(|it| it.0));
        let form = self
            .hasher
            .hash_one((lines, Vec::from_iter(function.branches.iter().map(|it| &it.place))));
        match self.functions.entry((
            function.side,
            function.kind,
            function.name.clone(),
            function.span,
            form,
        )) {
            Entry::Occupied(known) => absorb(&mut self.run.functions[*known.get()], &function),
            Entry::Vacant(new) => {
                new.insert(self.run.functions.len());
                self.run.functions.push(function);
            }
        }
    }
}

pub fn absorb_file(known: &mut File, other: File) {
    known.is_unit |= other.is_unit;
    known.is_named |= other.is_named;
    known.is_left_out |= other.is_left_out;
    known.is_by_nvcc |= other.is_by_nvcc;
    known.has_uncounted_users |= other.has_uncounted_users;
    known.digest = known.digest.or(other.digest);
    known.real_path = known.real_path.take().or(other.real_path);
    known.package = known.package.take().or(other.package);
    known.text = known.text.take().or(other.text);
}

fn absorb(sum: &mut Function, other: &Function) {
    sum.architecture = sum.architecture.max(other.architecture);
    sum.has_only_flags |= other.has_only_flags;
    sum.count = sum.count.saturating_add(other.count);
    add_lines(&mut sum.lines, &other.lines);
    for (branch, other) in sum.branches.iter_mut().zip(&other.branches) {
        branch
            .counts
            .iter_mut()
            .zip(&other.counts)
            .for_each(|(sum, &it)| *sum = sum.saturating_add(it));
    }
    let mut macros = BTreeMap::new();
    for it in mem::take(&mut sum.macros).into_iter().chain(other.macros.iter().cloned()) {
        macros
            .entry(it.span)
            .and_modify(|sum: &mut devshadow_formats::saved_run::Macro| {
                add_lines(&mut sum.lines, &it.lines)
            })
            .or_insert(it);
    }
    sum.macros = macros.into_values().collect();
    for other in &other.decisions {
        match sum.decisions.iter_mut().find(|it| it.conditions == other.conditions) {
            Some(decision) => decision.vectors.extend(other.vectors.iter().cloned()),
            None => sum.decisions.push(other.clone()),
        }
    }
}

fn add_lines(sum: &mut Vec<(u32, u64)>, other: &[(u32, u64)]) {
    sum.extend(other);
    sum.sort_by_key(|it| it.0);
    sum.dedup_by(|next, kept| {
        kept.1 = kept.1.saturating_add(if next.0 == kept.0 { next.1 } else { 0 });
        next.0 == kept.0
    });
}
