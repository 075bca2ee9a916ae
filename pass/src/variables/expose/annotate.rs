//! Reading `!devshadow.labels` and `!devshadow.fields`, and taking them off.

use std::collections::HashSet;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::annotation::{Annotation, Label, Member, Stream};
use devshadow_formats::element::{Element, Scalar};
use devshadow_formats::manifest::Variable;
use devshadow_formats::{Name, limits};

use super::element;
use super::sign::Signs;
use crate::ir::markers::{FIELDS, LABELS};
use crate::llvm::{Global, Operand, Shape, Type};

/// With named fields, the variable's element becomes its structure, even if that is all of one type.
pub fn variable(
    global: Global,
    variable: &mut Variable,
    signs: &Signs,
) -> Result<Option<Annotation>> {
    let annotation = fields_and_labels(global, variable)?;
    let members = annotation.as_ref().map_or(&[][..], |it| &it.fields);
    signs.apply(global, &mut variable.element, members)?;
    Ok(annotation)
}

fn fields_and_labels(global: Global, variable: &mut Variable) -> Result<Option<Annotation>> {
    let (names, labels) = (take(global, FIELDS)?, take(global, LABELS)?);
    if names.is_none() && labels.is_none() {
        return Ok(None);
    }
    let (module, shown) = (global.module(), variable.name.readable());
    let labels = labels.map_or(Ok(Vec::new()), |labels| read_labels(global, labels))?;
    let ty = element::innermost(global.value_type());
    let is_struct = matches!(ty.shape(), Shape::Struct(_));
    let elements = variable.size.checked_div(module.size_of(ty)).unwrap_or(0);
    if names.is_some() && !is_struct {
        fail!("`{shown}` has field names, but is neither a structure nor an array of them"; "to name an array's elements, use `!{LABELS}`");
    }
    if !labels.is_empty() && labels.len() as u64 != elements {
        fail!("`{shown}` has {elements} elements, but {} labels", labels.len(); "give one for each element; an empty string stands for none");
    }
    if elements == 0 {
        return Ok(None);
    }
    let mut fields = Vec::new();
    if is_struct || variable.element.size() != module.size_of(ty) {
        let most = limits::RECORD_BYTES.most;
        if module.size_of(ty) > most {
            fail!("an element of `{shown}` has {} bytes, and only those of up to {most} can be labelled or named", module.size_of(ty); "make its large members variables of their own");
        }
        (variable.element, fields) = describe(global, ty, names)?;
    }
    if fields.iter().any(|member| !member.labels.is_empty()) {
        fail!("a field of `{shown}` has labels, but it is no stream"; "put `!{LABELS}` on the variable, with one for each element");
    }
    Ok(Some(Annotation { fields, labels, stream: None }))
}

pub fn stream(global: Global, name: Name, signs: &Signs) -> Result<Stream> {
    let (mut element, mut fields) = describe(global, global.value_type(), take(global, FIELDS)?)?;
    signs.apply(global, &mut element, &fields)?;
    let shown = name.readable();
    if let Some(labels) = take(global, LABELS)? {
        let is_alone = fields.len() == 1;
        let is_index =
            |it: &&mut Member| is_alone || matches!(it.name.as_bytes(), b"site" | b"label");
        let Some(index) = fields.iter_mut().find(is_index) else {
            fail!(
                "stream `{shown}` has labels, but no field named `site` or `label` to index them";
                "name one so in `!{FIELDS}`, or list it there as `!{{!\"name\", !labels}}`"
            );
        };
        index.labels = read_labels(global, labels)?;
    }
    let mut scalars = element.fields().into_iter();
    for member in &fields {
        let own = Vec::from_iter(scalars.by_ref().take(member.count));
        if !member.labels.is_empty() && !matches!(own[..], [one] if one.scalar.is_integer()) {
            fail!("field `{}` of stream `{shown}` has labels, but is not an integer", member.name; "give the labels to the field that indexes them");
        }
    }
    Ok(Stream { name, element, fields })
}

/// Labels are often debug locations, and would keep a module's debug information alive.
fn take(global: Global, kind: &str) -> Result<Option<Vec<Operand>>> {
    let Some(node) = global.attachments(kind).pop() else { return Ok(None) };
    global.erase_metadata(kind);
    match node.list() {
        Some(list) => Ok(Some(list)),
        None => {
            fail!("`!{kind}` on `{}` is not a list", global.name().readable(); "write it as `!{{…}}`")
        }
    }
}

fn read_labels(global: Global, labels: Vec<Operand>) -> Result<Vec<Label>> {
    let read = |(index, label): (usize, Operand)| match (label.text(), label.location()) {
        (Some(text), _) => Ok(Label::Text(text)),
        (_, Some((file, folder, line @ 1..))) => Ok(Label::Location { file, line, folder }),
        // Line 0 is LLVM's way of saying that code belongs to none.
        (_, location) if location.is_some() || label.is_null() => Ok(Label::Text(Name::default())),
        _ => {
            fail!("label {index} of `{}` is neither a string nor a debug location", global.name().readable(); "give an `MDString`, a `DILocation` or null")
        }
    };
    labels.into_iter().enumerate().map(read).collect()
}

fn describe(
    global: Global,
    ty: Type,
    names: Option<Vec<Operand>>,
) -> Result<(Element, Vec<Member>)> {
    let (module, shown) = (global.module(), global.name().readable());
    let mut members = element::members(module, ty);
    let mut fields = Vec::new();
    if let Some(names) = names {
        // Clang ends an over-aligned structure with bytes of padding.
        if members.len() == names.len() + 1 && members.len() > 1 {
            members.pop_if(|last| last.len() > 1 && last.iter().all(|it| it.scalar == Scalar::U8));
        }
        if members.len() != names.len() {
            fail!("`{shown}` has {} fields in IR, but {} names", members.len(), names.len(); "give one name for each member of the IR type, padding and base classes included");
        }
        for (name, scalars) in names.into_iter().zip(&members) {
            fields.push(read_member(global, name, scalars.len())?);
        }
    } else {
        let name = |index| if members.len() == 1 { "value".into() } else { format!("f{index}") };
        let member = |(index, scalars): (usize, &Vec<_>)| Member {
            name: name(index).into(),
            count: scalars.len(),
            labels: Vec::new(),
        };
        fields.extend(members.iter().enumerate().map(member));
    }
    let mut seen = HashSet::new();
    if let Some(repeated) = fields.iter().find(|member| !seen.insert(&member.name)) {
        fail!("two fields of `{shown}` are named `{}`", repeated.name; "give each its own name");
    }
    fields.retain(|member| member.count > 0);
    let size = module.size_of(ty);
    let element = match members.concat()[..] {
        [] => fail!("`{shown}` has no field that holds anything"; "give its type one"),
        [only] if only.scalar.size() == size && !matches!(ty.shape(), Shape::Struct(_)) => {
            Element::Scalar(only.scalar)
        }
        ref scalars => Element::Struct { size, fields: scalars.into() },
    };
    Ok((element, fields))
}

fn read_member(global: Global, entry: Operand, count: usize) -> Result<Member> {
    let (name, labels) = match entry.list().as_deref() {
        Some(&[name, labels]) => (name.text(), labels.list()),
        _ => (entry.text(), Some(Vec::new())),
    };
    match name.filter(|name| !name.as_bytes().is_empty()).zip(labels) {
        Some((name, labels)) => Ok(Member { name, count, labels: read_labels(global, labels)? }),
        None => {
            fail!("a field of `{}` has no name", global.name().readable(); "each entry of `!{FIELDS}` is `!\"name\"` or `!{{!\"name\", !labels}}`")
        }
    }
}
