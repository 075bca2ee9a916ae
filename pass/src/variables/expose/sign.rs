//! Which of a variable's integers are signed, which IR does not say.
//!
//! A pass says so with `!devshadow.signed`. For a source variable only debug information tells, so
//! where the compile has none, the source is read once more with it.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::annotation::Member;
use devshadow_formats::element::{Element, Field};

use super::element;
use crate::ir::markers::SIGNED;
use crate::job::{Job, rerun};
use crate::llvm::{Global, OwnedModule};
use crate::variables::select::choose::Choice;
use crate::variables::select::origin::Origin;

pub struct Signs<'a> {
    job: &'a Job,
    in_source: HashSet<Name>,
    with_debug_info: OnceCell<Option<OwnedModule>>,
}

impl<'a> Signs<'a> {
    pub fn new(job: &'a Job, choices: &[Choice]) -> Self {
        let in_source = choices.iter().filter(|it| it.origin == Origin::Source && !it.maybe_source);
        let in_source = in_source.map(|it| it.variable.name()).collect();
        Self { job, in_source, with_debug_info: OnceCell::new() }
    }

    /// Makes the signed integers of `element` so. `members` are the names of its fields, if it has any.
    pub fn apply(&self, global: Global, element: &mut Element, members: &[Member]) -> Result<()> {
        let mut fields = element.fields();
        if let Some(names) = global.metadata(SIGNED).pop() {
            global.erase_metadata(SIGNED);
            mark(global, &mut fields, members, names)?;
            *element = with_fields(element, fields);
        } else if fields.iter().any(|field| field.scalar.is_integer())
            && let Some(described) = self.described(global)
        {
            *element = as_described(global, described, element);
        }
        Ok(())
    }

    /// The variable itself, or its namesake, with its type in source.
    fn described(&self, global: Global) -> Option<Global> {
        if global.has_debug_info() {
            return Some(global);
        }
        let name = Some(global.name()).filter(|it| self.in_source.contains(it))?;
        self.with_debug_info.get_or_init(|| self.compile()).as_ref()?.module().variable(name)
    }

    fn compile(&self) -> Option<OwnedModule> {
        let folder = tempfile::tempdir().ok()?;
        let output = folder.path().join("types");
        let flags = ["-emit-llvm-bc", "-disable-llvm-passes", "-debug-info-kind=standalone"];
        rerun::plain_source(self.job, &flags.map(AsRef::as_ref), &output).ok()?;
        OwnedModule::from_bitcode("types", &fs::read(output).ok()?, true).ok()
    }
}

/// An empty list stands for every member.
fn mark(
    global: Global,
    fields: &mut [Field],
    members: &[Member],
    names: Vec<Option<Name>>,
) -> Result<()> {
    if names.is_empty() {
        fields.iter_mut().for_each(|field| field.scalar = field.scalar.signed());
    }
    for name in names {
        let Some(index) = members.iter().position(|it| Some(&it.name) == name.as_ref()) else {
            fail!("`!{SIGNED}` on `{}` lists what is not one of its fields", global.name().readable(); "list names from `!devshadow.fields`, or write `!{{}}` for all its integers");
        };
        let first = members[..index].iter().map(|it| it.count).sum();
        let own = &mut fields[first..][..members[index].count];
        own.iter_mut().for_each(|field| field.scalar = field.scalar.signed());
    }
    Ok(())
}

fn with_fields(element: &Element, fields: Vec<Field>) -> Element {
    match *element {
        Element::Scalar(_) => Element::Scalar(fields[0].scalar),
        Element::Struct { size, .. } => Element::Struct { size, fields },
    }
}

fn as_described(global: Global, described: Global, element: &Element) -> Element {
    let sign = |Field { offset, scalar }| match described.is_signed_at(offset, scalar.size()) {
        true => Field { offset, scalar: scalar.signed() },
        false => Field { offset, scalar },
    };
    let Element::Scalar(scalar) = *element else {
        return with_fields(element, element.fields().into_iter().map(sign).collect());
    };
    // One scalar may stand for a structure of `int` and `unsigned`, which then needs its fields.
    let size = global.module().size_of(element::innermost(global.value_type()));
    let offsets = (0..size.max(1)).step_by(scalar.size() as usize).take(element::MOST_FIELDS + 1);
    let fields = Vec::from_iter(offsets.map(|offset| sign(Field { offset, scalar })));
    match fields.iter().all(|field| field.scalar == fields[0].scalar) {
        true => Element::Scalar(fields[0].scalar),
        false if fields.len() <= element::MOST_FIELDS => Element::Struct { size, fields },
        false => element.clone(),
    }
}
