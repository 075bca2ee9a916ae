//! Pointers, the objects that they point into, and accesses through them.

use llvm_sys::core::{LLVMGetPointerAddressSpace, LLVMIsACallInst};

use super::function::words;
use super::{Global, Module, Shape, Type, Value, ffi};

/// Where a pointer is, by LLVM's scalar evolution.
#[derive(Clone, Copy)]
pub struct Position {
    /// The same for pointers that are a constant distance apart.
    pub class: u64,
    /// Its distance from the zero of its class.
    pub distance: i64,
    /// What it is an offset from, also round a loop.
    pub base: Value,
    /// How many of that offset's low bits are always zero.
    pub zero_bits: u32,
    /// The least and the most that it can be.
    pub range: [i64; 2],
}

impl Global {
    pub fn positions(self, pointers: &[Value]) -> Vec<Position> {
        let (list, count) = (Value::list(pointers), pointers.len());
        let words =
            words(|sink| unsafe { ffi::devshadow_positions(self.function(), list, count, sink) });
        let position = |&[class, distance, base, zero_bits, least, most]: &[u64; 6]| Position {
            class,
            distance: distance as i64,
            base: Value(base as *mut _),
            zero_bits: zero_bits as u32,
            range: [least as i64, most as i64],
        };
        words.as_chunks().0.iter().map(position).collect()
    }

    /// The first instruction before which code can use `value`.
    pub fn after_definition(self, value: Value) -> Value {
        Value(unsafe { ffi::devshadow_after_definition(self.function(), value.0) })
    }
}

impl Value {
    /// Nothing unless this is a pointer.
    pub fn pointer_space(self) -> Option<u32> {
        matches!(self.ty().shape(), Shape::Pointer)
            .then(|| unsafe { LLVMGetPointerAddressSpace(self.ty().0) })
    }

    /// Computes, before `place`, the bytes that this `getelementptr` steps by.
    pub fn step_offset(self, place: Self) -> Self {
        assert!(self.opcode() == "getelementptr" && place.is_instruction());
        Self(unsafe { ffi::devshadow_step_offset(place.0, self.0) })
    }

    /// The bytes of a stack slot, or of a structure that was passed by value.
    pub fn local_size(self, module: Module) -> Option<u64> {
        let mut size = 0;
        unsafe { ffi::devshadow_local_size(module.0, self.0, &mut size) }.then_some(size)
    }

    /// What a load, a store or an atomic promises of its pointer, or a call of this operand.
    pub fn access_alignment(self, operand: usize) -> u64 {
        let is_access = ["load", "store", "atomicrmw", "cmpxchg"].contains(&self.opcode());
        assert!(is_access || self.is(LLVMIsACallInst));
        unsafe { ffi::devshadow_access_alignment(self.0, operand as u32) }
    }

    /// For a call that gives 32 bits.
    pub fn promise_below(self, end: u32) {
        assert!(self.is(LLVMIsACallInst) && self.ty().bits() == 32 && end > 0);
        unsafe { ffi::devshadow_promise_below(self.0, end.into()) }
    }

    pub fn touches_memory(self) -> bool {
        self.is_instruction() && unsafe { ffi::devshadow_touches_memory(self.0) }
    }
}

impl Module {
    /// Without the padding that an array would give it.
    pub fn store_size(self, ty: Type) -> u64 {
        unsafe { ffi::devshadow_store_size(self.0, ty.0) }
    }
}
