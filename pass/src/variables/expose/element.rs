//! Describing a variable's type, so that a dump can show numbers rather than bytes.

use devshadow_formats::element::{Element, Field, Scalar};

use crate::llvm::{Module, Shape, Type};

/// A struct with more fields than this, of mixed types, is shown as bytes.
pub const MOST_FIELDS: usize = 64;

pub fn of(module: Module, whole: Type) -> Element {
    let ty = innermost(whole);
    let element = uniform(module, ty).map(Element::Scalar).or_else(|| {
        let mut fields = Vec::new();
        flatten(module, ty, 0, &mut fields)?;
        let size = module.size_of(ty);
        Some(Element::Struct { size, fields })
    });
    element.filter(|element| element.tiles(module.size_of(whole))).unwrap_or_default()
}

/// The scalars of each member of a structure. Any other type is its own only member.
pub fn members(module: Module, ty: Type) -> Vec<Vec<Field>> {
    let member = |ty: Type, offset: u64| {
        let mut fields = Vec::new();
        flatten(module, ty, offset, &mut fields).map(|()| fields).unwrap_or_else(|| {
            let scalar = uniform(module, ty).unwrap_or(Scalar::U8);
            let offsets = (offset..offset + module.size_of(ty)).step_by(scalar.size() as usize);
            offsets.map(|offset| Field { offset, scalar }).collect()
        })
    };
    match ty.shape() {
        Shape::Struct(parts) => {
            let place = |(index, &part)| member(part, module.field_offset(ty, index));
            parts.iter().enumerate().map(place).collect()
        }
        _ => vec![member(ty, 0)],
    }
}

/// What an array, or an array of arrays, is made of.
pub fn innermost(mut ty: Type) -> Type {
    while let Shape::Array(element, _) = ty.shape() {
        ty = element;
    }
    ty
}

fn scalar(module: Module, ty: Type) -> Option<Scalar> {
    Some(match ty.shape() {
        Shape::Integer { bits: ..=8 } => Scalar::U8,
        Shape::Integer { bits: ..=16 } => Scalar::U16,
        Shape::Integer { bits: ..=32 } => Scalar::U32,
        Shape::Integer { bits: ..=64 } => Scalar::U64,
        Shape::Float { bits: 32 } => Scalar::F32,
        Shape::Float { bits: 64 } => Scalar::F64,
        Shape::Pointer if module.size_of(ty) == 8 => Scalar::Ptr,
        _ => return None,
    })
}

/// The one scalar type that all of `ty` is made of.
fn uniform(module: Module, ty: Type) -> Option<Scalar> {
    ty.fold(&|ty, shape, parts: &[Option<Scalar>]| match *shape {
        Shape::Array(..) | Shape::Struct(_) => {
            parts.first()?.filter(|_| parts.iter().all(|&part| part == parts[0]))
        }
        Shape::Vector(lane) if !matches!(lane.shape(), Shape::Integer { bits: ..8 }) => {
            scalar(module, lane)
        }
        _ => scalar(module, ty),
    })
}

fn flatten(module: Module, ty: Type, offset: u64, out: &mut Vec<Field>) -> Option<()> {
    match ty.shape() {
        _ if module.size_of(ty) == 0 => Some(()),
        Shape::Array(element, length) => (0..length).try_for_each(|index| {
            flatten(module, element, offset + index * module.size_of(element), out)
        }),
        Shape::Struct(fields) => fields.into_iter().enumerate().try_for_each(|(index, field)| {
            flatten(module, field, offset + module.field_offset(ty, index), out)
        }),
        _ => {
            let scalar = scalar(module, ty)?;
            out.push(Field { offset, scalar });
            (out.len() <= MOST_FIELDS).then_some(())
        }
    }
}
