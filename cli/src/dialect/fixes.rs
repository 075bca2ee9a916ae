//! Which of clang's errors have a correction.

use std::collections::HashSet;
use std::path::Path;

use super::errors::{Error, Place};
use super::overlay::{Edit, Overlay};
use super::tokens::Change;
use super::{assembly, declarations};

/// Errors for which clang's own proposal is what nvcc assumes.
const PROPOSED: [&str; 3] = [
    "use 'template' keyword",
    "missing 'typename'",
    "explicit qualification required to use member",
];

/// The files that have been searched whole for each kind of correction. Many errors lead to one file.
#[derive(Default)]
struct Searched<'a> {
    for_assembly: HashSet<&'a Path>,
    for_pragmas: HashSet<&'a Path>,
}

pub fn of(errors: &[Error], overlay: &mut Overlay) -> Vec<Edit> {
    let mut searched = Searched::default();
    errors.iter().flat_map(|error| of_one(error, overlay, &mut searched)).collect()
}

fn of_one<'a>(error: &'a Error, overlay: &mut Overlay, searched: &mut Searched<'a>) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut at = |place: &Place, find: &dyn Fn(&[u8], usize) -> Vec<Change>| {
        edits.extend(overlay.edits(place, find))
    };
    let for_both_sides =
        |text: &[u8], name| Vec::from_iter(declarations::for_both_sides(text, name));
    let (own, says) = (&error.own.place, |part| error.own.text.contains(part));

    if says("initialization is not supported for __shared__") {
        at(own, &|text, name| declarations::uninitialized_shared(text, name).unwrap_or_default());
    } else if says("cannot overload __host__ __device__ function") {
        at(own, &for_both_sides);
    } else if says("__host__ __device__ function") && says("cannot overload") {
        error.note("previous declaration").into_iter().for_each(|it| at(it, &for_both_sides));
    } else if says("reference to __host__ function") && says("in __host__ __device__ function") {
        // nvcc only warns of such a call, and not even that after `#pragma nv_exec_check_disable`.
        error.note("declared here").into_iter().for_each(|it| at(it, &for_both_sides));
    } else if says("missing 'template' keyword")
        || says("overloaded function could not be resolved")
    {
        at(own, &|text, start| Vec::from_iter(declarations::as_template(text, start)));
    } else if PROPOSED.into_iter().any(says) {
        for insertion in &error.insertions {
            at(&insertion.place, &|_, at| vec![(at..at, insertion.text.clone().into())]);
        }
    } else {
        let may_be_assembly = ["in inline assembly string", "in inline asm string", "expected ')'"]
            .into_iter()
            .any(says);
        for place in error.spellings() {
            if may_be_assembly && searched.for_assembly.insert(&place.file) {
                at(place, &|text, _| assembly::changes(text));
            }
            if searched.for_pragmas.insert(&place.file) {
                at(place, &|text, _| declarations::pragmas_in_macros(text));
            }
        }
    }
    if !edits.is_empty() {
        log::debug!("correcting {}:{} for clang: {}", own.file.display(), own.line, error.own.text);
    }
    edits
}
