//! The functions of the C++ shim.

use std::ffi::{c_char, c_void};
use std::{ptr, slice};

use llvm_sys::prelude::{
    LLVMBasicBlockRef, LLVMContextRef, LLVMMetadataRef, LLVMModuleRef, LLVMTypeRef, LLVMValueRef,
};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes {
    data: *const u8,
    size: usize,
}

impl Bytes {
    pub fn new(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        Self { data: bytes.as_ptr(), size: bytes.len() }
    }

    /// Takes the result of a C API getter that reports a length through a pointer.
    pub fn from_getter(get: impl FnOnce(*mut usize) -> *const c_char) -> Self {
        let mut size = 0;
        let data = get(&raw mut size).cast();
        Self { data, size }
    }

    /// # Safety
    /// The bytes must stay in place for `'a`.
    pub unsafe fn or_empty<'a>(self) -> &'a [u8] {
        if self.data.is_null() {
            &[]
        } else {
            unsafe { slice::from_raw_parts(self.data, self.size) }
        }
    }
}

/// A `Vec<u8>` that the shim appends to.
#[repr(transparent)]
pub struct Sink(*mut c_void);

impl Sink {
    pub fn new(vec: &mut Vec<u8>) -> Self {
        Self(ptr::from_mut(vec).cast())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_append(sink: Sink, bytes: Bytes) {
    unsafe { (*sink.0.cast::<Vec<u8>>()).extend_from_slice(bytes.or_empty()) }
}

unsafe extern "C" {
    pub fn devshadow_diagnose(module: LLVMModuleRef, is_error: bool, text: Bytes);
    pub fn devshadow_remove_unfinished_outputs();
    pub fn devshadow_remarks_enabled(module: LLVMModuleRef) -> bool;
    pub fn devshadow_remark(anchor: LLVMValueRef, text: Bytes);
    pub fn devshadow_named_value(module: LLVMModuleRef, name: Bytes) -> LLVMValueRef;
    pub fn devshadow_constant_bytes(
        module: LLVMModuleRef,
        constant: LLVMValueRef,
        out: *mut u8,
    ) -> bool;
    pub fn devshadow_strip_offset(
        module: LLVMModuleRef,
        pointer: LLVMValueRef,
        offset: *mut i64,
    ) -> LLVMValueRef;
    pub fn devshadow_strip_casts(value: LLVMValueRef) -> LLVMValueRef;
    pub fn devshadow_opcode_name(value: LLVMValueRef) -> Bytes;
    pub fn devshadow_is_atomic_add(value: LLVMValueRef) -> bool;
    pub fn devshadow_volatile_target(value: LLVMValueRef) -> LLVMValueRef;
    pub fn devshadow_is_must_tail_call(value: LLVMValueRef) -> bool;
    pub fn devshadow_assembly_text(assembly: LLVMValueRef) -> Bytes;
    pub fn devshadow_set_assembly_text(call: LLVMValueRef, text: Bytes);
    pub fn devshadow_leave_comdat(global: LLVMValueRef);
    pub fn devshadow_default_globals_space(module: LLVMModuleRef) -> u32;
    pub fn devshadow_expression_as_instruction(expression: LLVMValueRef) -> LLVMValueRef;
    pub fn devshadow_read_past_cast(cast: LLVMValueRef) -> bool;
    pub fn devshadow_drop_dead_users(constant: LLVMValueRef);
    pub fn devshadow_is_metadata_kind(module: LLVMModuleRef, kind: u32, name: Bytes) -> bool;
    pub fn devshadow_location(
        node: LLVMMetadataRef,
        file: &mut Bytes,
        folder: &mut Bytes,
        line: &mut u32,
    ) -> bool;
    pub fn devshadow_is_signed_at(variable: LLVMValueRef, offset: u64, size: u64) -> bool;
    pub fn devshadow_set_aside(
        module: LLVMModuleRef,
        functions: *mut LLVMValueRef,
        count: usize,
        out: Sink,
    );
    pub fn devshadow_link_needed(into: LLVMModuleRef, code: Bytes, error: Sink) -> bool;
    pub fn devshadow_delete_body(function: LLVMValueRef);
    pub fn devshadow_abi_checks_differ() -> bool;
    pub fn devshadow_is_tuple(node: LLVMMetadataRef) -> bool;
    pub fn devshadow_is_dso_local(global: LLVMValueRef) -> bool;
    pub fn devshadow_set_dso_local(global: LLVMValueRef);
    pub fn devshadow_comdat_name(global: LLVMValueRef) -> Bytes;
    pub fn devshadow_set_own_comdat(global: LLVMValueRef);
    pub fn devshadow_exempt_from_sanitizers(variable: LLVMValueRef);
    pub fn devshadow_take_identity(to: LLVMValueRef, from: LLVMValueRef);
    pub fn devshadow_size_of(module: LLVMModuleRef, ty: LLVMTypeRef) -> u64;
    pub fn devshadow_field_offset(module: LLVMModuleRef, ty: LLVMTypeRef, field: u32) -> u64;
    pub fn devshadow_preferred_alignment(variable: LLVMValueRef) -> u32;
    pub fn devshadow_array_length(array: LLVMTypeRef) -> u64;
    pub fn devshadow_array_type(element: LLVMTypeRef, length: u64) -> LLVMTypeRef;
    pub fn devshadow_set_hidden_effect(call: LLVMValueRef);

    pub fn devshadow_promote(slots: *mut LLVMValueRef, count: usize);
    pub fn devshadow_add_rare_branch(before: LLVMValueRef, condition: LLVMValueRef)
    -> LLVMValueRef;
    pub fn devshadow_blank_function(ty: LLVMTypeRef) -> LLVMValueRef;
    pub fn devshadow_match_callee(call: LLVMValueRef);
    pub fn devshadow_add_variant(function: LLVMValueRef, name: Bytes, count: u32) -> LLVMValueRef;
    pub fn devshadow_move_body(from: LLVMValueRef, to: LLVMValueRef);
    pub fn devshadow_forward(from: LLVMValueRef, to: LLVMValueRef);
    pub fn devshadow_redirect_calls(from: LLVMValueRef, to: LLVMValueRef);
    pub fn devshadow_observes_other_blocks(instruction: LLVMValueRef) -> bool;
    pub fn devshadow_move_function(old: LLVMValueRef, new: LLVMValueRef);
    pub fn devshadow_is_speculatable(instruction: LLVMValueRef) -> bool;
    pub fn devshadow_move_before(instruction: LLVMValueRef, place: LLVMValueRef);
    pub fn devshadow_copy_before(
        instruction: LLVMValueRef,
        place: LLVMValueRef,
        operands: *mut LLVMValueRef,
    ) -> LLVMValueRef;
    pub fn devshadow_has_known_object(pointer: LLVMValueRef) -> bool;
    pub fn devshadow_aligned_base(
        module: LLVMModuleRef,
        pointer: LLVMValueRef,
        bytes: u64,
    ) -> LLVMValueRef;
    pub fn devshadow_loops(function: LLVMValueRef, words: Sink);
    pub fn devshadow_copy_loops(
        function: LLVMValueRef,
        headers: *const LLVMBasicBlockRef,
        conditions: *mut LLVMValueRef,
        count: usize,
    );
    pub fn devshadow_sink(function: LLVMValueRef, instructions: *mut LLVMValueRef, count: usize);
    pub fn devshadow_erase_with_dead_operands(instruction: LLVMValueRef);
    pub fn devshadow_erase_dead_code(function: LLVMValueRef);
    pub fn devshadow_expect_huge_functions();
    pub fn devshadow_inline(call: LLVMValueRef) -> bool;
    pub fn devshadow_simplify_loops(function: LLVMValueRef, limits: Sink);

    pub fn devshadow_positions(
        function: LLVMValueRef,
        pointers: *mut LLVMValueRef,
        count: usize,
        words: Sink,
    );
    pub fn devshadow_step_offset(place: LLVMValueRef, step: LLVMValueRef) -> LLVMValueRef;
    pub fn devshadow_local_size(
        module: LLVMModuleRef,
        object: LLVMValueRef,
        size: &mut u64,
    ) -> bool;
    pub fn devshadow_store_size(module: LLVMModuleRef, ty: LLVMTypeRef) -> u64;
    pub fn devshadow_access_alignment(access: LLVMValueRef, operand: u32) -> u64;
    pub fn devshadow_touches_memory(instruction: LLVMValueRef) -> bool;
    pub fn devshadow_after_definition(function: LLVMValueRef, value: LLVMValueRef) -> LLVMValueRef;
    pub fn devshadow_promise_below(call: LLVMValueRef, end: u64);
    pub fn devshadow_is_promotable(slot: LLVMValueRef) -> bool;
    pub fn devshadow_has_no_signed_wrap(value: LLVMValueRef) -> bool;
    pub fn devshadow_is_disjoint(value: LLVMValueRef) -> bool;
    pub fn devshadow_erase_unreachable_blocks(function: LLVMValueRef);
    pub fn devshadow_frame(
        instruction: LLVMValueRef,
        depth: u32,
        names: &mut [Bytes; 4],
        numbers: &mut [u32; 2],
    ) -> bool;

    pub fn devshadow_parse_text(
        context: LLVMContextRef,
        name: Bytes,
        text: Bytes,
        error: Sink,
    ) -> LLVMModuleRef;
    pub fn devshadow_parse_bitcode(
        context: LLVMContextRef,
        name: Bytes,
        code: Bytes,
        with_bodies: bool,
        error: Sink,
    ) -> LLVMModuleRef;
    pub fn devshadow_link_text(into: LLVMModuleRef, text: Bytes, error: Sink) -> bool;
    pub fn devshadow_ensure_layout(module: LLVMModuleRef, triple: Bytes);
    pub fn devshadow_on_fatal_error(handler: extern "C" fn(reason: *const c_char));
    pub fn devshadow_verify(module: LLVMModuleRef, error: Sink) -> bool;
    pub fn devshadow_write(module: LLVMModuleRef, as_text: bool, out: Sink);
}
