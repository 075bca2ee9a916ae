//! Values of every kind: their operands, their users and what they are.

use std::iter;

use devshadow_formats::Name;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::ffi::{self, Bytes};
use super::{Comparison, Global, Module, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(pub(super) LLVMBasicBlockRef);

/// Collects one of LLVM's linked lists, so that the caller may change it while looping.
pub(super) fn collect<P, T>(
    first: *mut P,
    next: unsafe extern "C" fn(*mut P) -> *mut P,
    wrap: impl Fn(*mut P) -> T,
) -> Vec<T> {
    let present = |item: *mut P| (!item.is_null()).then_some(item);
    let items = iter::successors(present(first), |&item| present(unsafe { next(item) }));
    items.map(wrap).collect()
}

impl Value {
    pub(super) fn present(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    /// The C API takes a mutable pointer, but only reads.
    pub(super) fn list(values: &[Self]) -> *mut LLVMValueRef {
        values.as_ptr().cast_mut().cast()
    }

    pub(super) fn is(self, test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        !unsafe { test(self.0) }.is_null()
    }

    pub fn ty(self) -> Type {
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn name(self) -> Name {
        unsafe { self.borrowed_name().or_empty() }.into()
    }

    pub fn has_name(self, name: impl AsRef<[u8]>) -> bool {
        name.as_ref() == unsafe { self.borrowed_name().or_empty() }
    }

    pub fn name_starts_with(self, prefix: &str) -> bool {
        unsafe { self.borrowed_name().or_empty() }.starts_with(prefix.as_bytes())
    }

    fn borrowed_name(self) -> Bytes {
        Bytes::from_getter(|size| unsafe { LLVMGetValueName2(self.0, size) })
    }

    pub fn as_global(self) -> Option<Global> {
        self.is(LLVMIsAGlobalValue).then_some(Global(self))
    }

    pub fn as_integer(self) -> Option<u64> {
        let fits = self.is(LLVMIsAConstantInt)
            && matches!(self.ty().shape(), super::Shape::Integer { bits: ..=64 });
        fits.then(|| unsafe { LLVMConstIntGetZExtValue(self.0) })
    }

    /// The contents of a constant array of `i8` that is not all zeros.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        let is_bytes =
            self.is(LLVMIsAConstantDataArray) && unsafe { LLVMIsConstantString(self.0) } != 0;
        is_bytes.then(|| {
            unsafe { Bytes::from_getter(|size| LLVMGetAsString(self.0, size)).or_empty() }.to_vec()
        })
    }

    /// The text that a pointer to a constant string points at.
    pub fn pointed_text(self) -> Option<Name> {
        let contents = self.without_casts().as_global()?.initializer()?;
        // AddressSanitizer wraps it in a struct with its padding.
        let bytes = contents.as_bytes().or_else(|| contents.element(0)?.as_bytes())?;
        Some(bytes.strip_suffix(&[0]).unwrap_or(&bytes).into())
    }

    pub fn is_instruction(self) -> bool {
        self.is(LLVMIsAInstruction)
    }

    pub fn is_expression(self) -> bool {
        self.is(LLVMIsAConstantExpr)
    }

    pub fn is_block_address(self) -> bool {
        self.is(LLVMIsABlockAddress)
    }

    pub fn is_undef(self) -> bool {
        self.is(LLVMIsAUndefValue)
    }

    pub fn as_signed(self) -> Option<i64> {
        self.as_integer().map(|_| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    /// Whether it is arithmetic whose signed overflow is undefined.
    pub fn has_no_signed_wrap(self) -> bool {
        unsafe { ffi::devshadow_has_no_signed_wrap(self.0) }
    }

    /// Whether it is an `or` of values that have no bit in common.
    pub fn is_disjoint(self) -> bool {
        unsafe { ffi::devshadow_is_disjoint(self.0) }
    }

    pub fn is_zero(self) -> bool {
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    pub fn is_atomic_add(self) -> bool {
        unsafe { ffi::devshadow_is_atomic_add(self.0) }
    }

    /// The pointer that this writes through, if it is a volatile store or copy.
    pub fn volatile_target(self) -> Option<Self> {
        Self::present(unsafe { ffi::devshadow_volatile_target(self.0) })
    }

    /// `load`, `getelementptr` and so on; empty unless this is an instruction or an expression.
    pub fn opcode(self) -> &'static str {
        str::from_utf8(unsafe { ffi::devshadow_opcode_name(self.0).or_empty() }).unwrap_or_default()
    }

    pub fn operands(self) -> Vec<Self> {
        let count = if self.is(LLVMIsAUser) { unsafe { LLVMGetNumOperands(self.0) } } else { 0 };
        (0..count as u32).map(|index| Self(unsafe { LLVMGetOperand(self.0, index) })).collect()
    }

    pub fn set_operand(self, index: usize, value: Self) {
        assert!(self.is_instruction());
        unsafe { LLVMSetOperand(self.0, index as u32, value.0) }
    }

    /// An element of a constant struct, array or vector, however it is stored.
    pub fn element(self, index: usize) -> Option<Self> {
        let is_constant = self.is(LLVMIsAConstant);
        is_constant
            .then(|| Self::present(unsafe { LLVMGetAggregateElement(self.0, index as u32) }))?
    }

    /// One for each use, so a user can come twice.
    pub fn users(self) -> Vec<Self> {
        let user = |used| Self(unsafe { LLVMGetUser(used) });
        collect(unsafe { LLVMGetFirstUse(self.0) }, LLVMGetNextUse, user)
    }

    pub fn replace_uses_with(self, other: Self) {
        assert!(self.ty() == other.ty());
        unsafe { LLVMReplaceAllUsesWith(self.0, other.0) }
    }

    pub fn without_casts(self) -> Self {
        Self(unsafe { ffi::devshadow_strip_casts(self.0) })
    }

    /// A constant pointer in another address space.
    pub fn cast_to(self, pointer: Type) -> Self {
        Self(unsafe { LLVMConstPointerCast(self.0, pointer.0) })
    }

    /// What a call or an invoke calls.
    pub fn callee(self) -> Option<Self> {
        let is_call = self.is(LLVMIsACallInst) || self.is(LLVMIsAInvokeInst);
        is_call.then(|| Self(unsafe { LLVMGetCalledValue(self.0) }))
    }

    /// Replaces a call by the body of what it calls.
    pub fn inline(self) {
        assert!(self.callee().is_some() && unsafe { ffi::devshadow_inline(self.0) });
    }

    /// Whether it is a fence, or a volatile or atomic read that may see another block's write.
    pub fn observes_other_blocks(self) -> bool {
        unsafe { ffi::devshadow_observes_other_blocks(self.0) }
    }

    pub fn is_must_tail_call(self) -> bool {
        unsafe { ffi::devshadow_is_must_tail_call(self.0) }
    }

    /// The text of the inline assembly that this instruction runs, where `$$` stands for `$`.
    pub fn assembly_text(self) -> Option<Vec<u8>> {
        let assembly = self.callee().filter(|callee| callee.is(LLVMIsAInlineAsm))?;
        Some(unsafe { ffi::devshadow_assembly_text(assembly.0).or_empty() }.to_vec())
    }

    pub fn set_assembly_text(self, text: &[u8]) {
        assert!(self.callee().is_some_and(|callee| callee.is(LLVMIsAInlineAsm)));
        unsafe { ffi::devshadow_set_assembly_text(self.0, Bytes::new(text)) }
    }

    pub fn block(self) -> Block {
        assert!(self.is_instruction());
        Block(unsafe { LLVMGetInstructionParent(self.0) })
    }

    /// The block that operand `index` comes from, if this is a phi.
    pub fn incoming_block(self, index: usize) -> Option<Block> {
        self.is(LLVMIsAPHINode)
            .then(|| Block(unsafe { LLVMGetIncomingBlock(self.0, index as u32) }))
    }

    pub fn add_incoming(self, mut value: Self, mut from: Block) {
        assert!(self.is(LLVMIsAPHINode));
        unsafe { LLVMAddIncoming(self.0, &raw mut value.0, &raw mut from.0, 1) }
    }

    /// Whether running this instruction early, or needlessly, does no harm.
    pub fn is_speculatable(self) -> bool {
        self.is_instruction() && unsafe { ffi::devshadow_is_speculatable(self.0) }
    }

    /// A load, a store or an `atomicrmw` that is not volatile.
    pub fn is_plain_access(self) -> bool {
        [LLVMIsALoadInst, LLVMIsAStoreInst, LLVMIsAAtomicRMWInst]
            .into_iter()
            .any(|kind| self.is(kind))
            && unsafe { LLVMGetVolatile(self.0) == 0 }
    }

    /// Whether this points into a variable, a stack slot or a structure that was passed by value.
    pub fn has_known_object(self) -> bool {
        unsafe { ffi::devshadow_has_known_object(self.0) }
    }

    /// A pointer that is a multiple of `bytes` away from this one. Nothing if this one is so aligned.
    pub fn aligned_base(self, module: Module, bytes: u64) -> Option<Self> {
        Self::present(unsafe { ffi::devshadow_aligned_base(module.0, self.0, bytes) })
    }

    /// The type whose size a `getelementptr` steps by.
    pub fn indexed_type(self) -> Option<Type> {
        self.is(LLVMIsAGetElementPtrInst)
            .then(|| Type(unsafe { LLVMGetGEPSourceElementType(self.0) }))
    }

    /// Nothing unless this is an `icmp`.
    pub fn comparison(self) -> Option<Comparison> {
        self.is(LLVMIsAICmpInst).then(|| unsafe { LLVMGetICmpPredicate(self.0) })
    }

    /// Adds a block that runs before this if `condition` holds, which it seldom does. Returns its end.
    pub fn add_rare_branch(self, condition: Self) -> Self {
        assert!(self.is_instruction());
        Self(unsafe { ffi::devshadow_add_rare_branch(self.0, condition.0) })
    }

    /// The copy has no debug location, and none of the flags that can make its result poison.
    pub fn copy_before(self, place: Self, operands: &[Self]) -> Self {
        Self(unsafe { ffi::devshadow_copy_before(self.0, place.0, Self::list(operands)) })
    }

    pub fn move_before(self, place: Self) {
        assert!(self.is_instruction() && place.is_instruction());
        unsafe { ffi::devshadow_move_before(self.0, place.0) }
    }

    pub fn erase_instruction(self) {
        assert!(self.is_instruction() && self.users().is_empty());
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }

    /// Also erases what was computed for it alone.
    pub fn erase_with_dead_operands(self) {
        assert!(self.is_instruction() && self.users().is_empty());
        unsafe { ffi::devshadow_erase_with_dead_operands(self.0) }
    }

    /// Makes the reads through an `addrspacecast` use its operand, and erases it.
    /// Returns false if the pointer is used in some other way.
    pub fn read_past_cast(self) -> bool {
        assert!(self.is(LLVMIsAAddrSpaceCastInst));
        unsafe { ffi::devshadow_read_past_cast(self.0) }
    }

    /// Whether it is a stack slot that is only loaded and stored whole.
    pub fn is_promotable(self) -> bool {
        self.is(LLVMIsAAllocaInst) && unsafe { ffi::devshadow_is_promotable(self.0) }
    }

    /// Turns stack slots of one function into SSA values.
    pub fn promote(slots: &[Self]) {
        if !slots.is_empty() {
            unsafe { ffi::devshadow_promote(Self::list(slots), slots.len()) }
        }
    }
}

impl Block {
    pub fn function(self) -> Global {
        Global(Value(unsafe { LLVMGetBasicBlockParent(self.0) }))
    }

    pub fn instructions(self) -> Vec<Value> {
        collect(unsafe { LLVMGetFirstInstruction(self.0) }, LLVMGetNextInstruction, Value)
    }

    pub fn terminator(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockTerminator(self.0) })
    }

    /// One for each edge.
    pub fn predecessors(self) -> Vec<Self> {
        let users = Value(unsafe { LLVMBasicBlockAsValue(self.0) }).users();
        users.into_iter().filter(|user| user.is_instruction()).map(Value::block).collect()
    }

    pub fn successors(self) -> Vec<Self> {
        let terminator = self.terminator().0;
        let count = unsafe { LLVMGetNumSuccessors(terminator) };
        (0..count).map(|index| Self(unsafe { LLVMGetSuccessor(terminator, index) })).collect()
    }
}
