//! Types, and the constants that are made from one.

use std::collections::HashMap;
use std::ffi::CStr;

use devshadow_formats::Name;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;

use super::{Module, Value, ffi};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

pub enum Shape {
    Integer { bits: u32 },
    Float { bits: u32 },
    Pointer,
    Array(Type, u64),
    Vector(Type),
    Struct(Vec<Type>),
    Other,
}

#[allow(clashing_extern_declarations)]
unsafe extern "C" {
    /// Declared with a plain number, since newer versions add kinds.
    #[link_name = "LLVMGetTypeKind"]
    fn type_kind(ty: LLVMTypeRef) -> u32;
}

impl std::fmt::Display for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        unsafe {
            let text = LLVMPrintTypeToString(self.0);
            let written = out.write_str(&CStr::from_ptr(text).to_string_lossy());
            LLVMDisposeMessage(text);
            written
        }
    }
}

impl Type {
    pub fn shape(self) -> Shape {
        use llvm_sys::LLVMTypeKind::*;
        let kind = unsafe { type_kind(self.0) };
        let is = |known: llvm_sys::LLVMTypeKind| kind == known as u32;
        let element = || Self(unsafe { LLVMGetElementType(self.0) });
        if is(LLVMIntegerTypeKind) {
            let bits = unsafe { LLVMGetIntTypeWidth(self.0) };
            Shape::Integer { bits }
        } else if is(LLVMHalfTypeKind) || is(LLVMBFloatTypeKind) {
            Shape::Float { bits: 16 }
        } else if is(LLVMFloatTypeKind) {
            Shape::Float { bits: 32 }
        } else if is(LLVMDoubleTypeKind) {
            Shape::Float { bits: 64 }
        } else if is(LLVMPointerTypeKind) {
            Shape::Pointer
        } else if is(LLVMArrayTypeKind) {
            Shape::Array(element(), unsafe { ffi::devshadow_array_length(self.0) })
        } else if is(LLVMVectorTypeKind) {
            Shape::Vector(element())
        } else if is(LLVMStructTypeKind) {
            let count = unsafe { LLVMCountStructElementTypes(self.0) };
            let field = |index| Self(unsafe { LLVMStructGetTypeAtIndex(self.0, index) });
            Shape::Struct((0..count).map(field).collect())
        } else {
            Shape::Other
        }
    }

    /// Zero unless this is an integer.
    pub fn bits(self) -> u32 {
        if let Shape::Integer { bits } = self.shape() { bits } else { 0 }
    }

    /// Such as `struct.Pair`; nothing unless this is a named structure.
    pub fn struct_name(self) -> Option<Name> {
        let is_struct = matches!(self.shape(), Shape::Struct(_));
        let name = is_struct.then(|| unsafe { LLVMGetStructName(self.0) })?;
        (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes().into())
    }

    /// Computes something for a type from the same for its fields or its element, once for each
    /// type: structures that each hold the next twice would otherwise take exponential time.
    pub fn fold<T: Copy>(self, combine: &impl Fn(Self, &Shape, &[T]) -> T) -> T {
        fn visit<T: Copy>(
            ty: Type,
            combine: &impl Fn(Type, &Shape, &[T]) -> T,
            known: &mut HashMap<Type, T>,
        ) -> T {
            if let Some(&result) = known.get(&ty) {
                return result;
            }
            let shape = ty.shape();
            let parts = match &shape {
                Shape::Array(element, _) => std::slice::from_ref(element),
                Shape::Struct(fields) => fields,
                _ => return combine(ty, &shape, &[]),
            };
            let parts: Vec<_> = parts.iter().map(|&part| visit(part, combine, known)).collect();
            *known.entry(ty).or_insert(combine(ty, &shape, &parts))
        }
        visit(self, combine, &mut HashMap::new())
    }

    pub fn is_sized(self) -> bool {
        unsafe { LLVMTypeIsSized(self.0) != 0 }
    }

    pub fn array(self, length: u64) -> Self {
        Self(unsafe { ffi::devshadow_array_type(self.0, length) })
    }

    pub fn vector(self, lanes: u32) -> Self {
        Self(unsafe { LLVMVectorType(self.0, lanes) })
    }

    /// The type of a function that returns this.
    pub fn function(self, parameters: &[Self]) -> Self {
        let list = parameters.as_ptr().cast_mut().cast();
        Self(unsafe { LLVMFunctionType(self.0, list, parameters.len() as u32, 0) })
    }

    pub fn zero(self) -> Value {
        Value(unsafe { LLVMConstNull(self.0) })
    }

    pub fn undef(self) -> Value {
        Value(unsafe { LLVMGetUndef(self.0) })
    }

    pub fn constant(self, value: u64) -> Value {
        Value(unsafe { LLVMConstInt(self.0, value, 0) })
    }

    pub fn signed(self, value: i64) -> Value {
        self.constant(value as u64 & u64::MAX >> (64 - self.bits()))
    }

    pub fn constant_array(self, elements: &[Value]) -> Value {
        Value(unsafe { LLVMConstArray(self.0, Value::list(elements), elements.len() as u32) })
    }
}

impl Module {
    pub fn void(self) -> Type {
        Type(unsafe { LLVMVoidTypeInContext(self.context()) })
    }

    pub fn int(self, bits: u32) -> Type {
        Type(unsafe { LLVMIntTypeInContext(self.context(), bits) })
    }

    pub fn ptr(self) -> Type {
        self.ptr_in(0)
    }

    pub fn ptr_in(self, address_space: u32) -> Type {
        Type(unsafe { LLVMPointerTypeInContext(self.context(), address_space) })
    }

    pub fn i32(self, value: u64) -> Value {
        self.int(32).constant(value)
    }

    pub fn i64(self, value: u64) -> Value {
        self.int(64).constant(value)
    }

    pub fn null(self) -> Value {
        self.ptr().zero()
    }

    pub fn bytes(self, bytes: &[u8]) -> Value {
        let length = bytes.len().try_into().expect("a constant is under 4 GiB");
        Value(unsafe { LLVMConstStringInContext(self.context(), bytes.as_ptr().cast(), length, 1) })
    }

    pub fn structure(self, fields: &[Value]) -> Value {
        let count = fields.len() as u32;
        Value(unsafe { LLVMConstStructInContext(self.context(), Value::list(fields), count, 0) })
    }

    /// The constant address `bytes` past `base`.
    pub fn offset(self, base: Value, bytes: u64) -> Value {
        let index = [self.i64(bytes)];
        Value(unsafe { LLVMConstGEP2(self.int(8).0, base.0, Value::list(&index), 1) })
    }

    pub fn size_of(self, ty: Type) -> u64 {
        unsafe { ffi::devshadow_size_of(self.0, ty.0) }
    }

    /// LLVM counts in bits, and wraps around without a word.
    pub(super) fn checked_size_of(self, ty: Type) -> Option<u64> {
        const SAFE: u64 = 1 << 60;
        ty.fold(&|ty, shape, parts: &[Option<u64>]| {
            let least = match shape {
                Shape::Array(_, 0) => return Some(0),
                Shape::Array(_, length) => parts[0]?.checked_mul(*length)?,
                _ => parts.iter().try_fold(0, |sum: u64, &part| sum.checked_add(part?))?,
            };
            (least < SAFE).then(|| self.size_of(ty))
        })
    }

    pub fn field_offset(self, structure: Type, field: usize) -> u64 {
        unsafe { ffi::devshadow_field_offset(self.0, structure.0, field as u32) }
    }
}
