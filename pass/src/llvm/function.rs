//! The globals that are functions.

use std::collections::HashMap;
use std::ffi::CString;

use devshadow_formats::Name;
use devshadow_formats::manifest::Language;
use llvm_sys::core::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMCallConv};

use super::ffi::{self, Bytes, Sink};
use super::value::collect;
use super::{Block, Global, Value};

/// A loop with one way in and one way back.
pub struct Loop {
    /// The block outside it that leads to the header.
    pub before: Block,
    /// The block inside it that leads back to the header.
    pub latch: Block,
    /// The header first, and those of inner loops too.
    pub blocks: Vec<Block>,
}

pub(super) fn words(fill: impl FnOnce(Sink)) -> Vec<u64> {
    let mut bytes = Vec::new();
    fill(Sink::new(&mut bytes));
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

impl Global {
    pub fn blocks(self) -> Vec<Block> {
        collect(unsafe { LLVMGetFirstBasicBlock(self.function()) }, LLVMGetNextBasicBlock, Block)
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().into_iter().flat_map(Block::instructions)
    }

    pub fn first_instruction(self) -> Value {
        Value(unsafe { LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(self.function())) })
    }

    /// The first instruction after the function's stack slots.
    pub fn first_statement(self) -> Value {
        let mut at = self.first_instruction().0;
        while Value(at).is(LLVMIsAAllocaInst) {
            at = unsafe { LLVMGetNextInstruction(at) };
        }
        Value(at)
    }

    /// Gives each loop exits of its own. Returns, by header, the most runs of those that have a limit.
    pub fn simplify_loops(self) -> HashMap<Block, u64> {
        let words = words(|sink| unsafe { ffi::devshadow_simplify_loops(self.function(), sink) });
        words.as_chunks().0.iter().map(|&[header, most]| (Block(header as *mut _), most)).collect()
    }

    /// Outer ones first.
    pub fn loops(self) -> Vec<Loop> {
        let words = words(|sink| unsafe { ffi::devshadow_loops(self.function(), sink) });
        let (mut loops, mut rest, block) =
            (Vec::new(), &words[..], |&word: &u64| Block(word as *mut _));
        while let [before, latch, count, more @ ..] = rest {
            let blocks = more[..*count as usize].iter().map(block).collect();
            loops.push(Loop { before: block(before), latch: block(latch), blocks });
            rest = &more[*count as usize..];
        }
        loops
    }

    /// Gives each of these loops, which hold no other, a copy that runs instead if its condition holds.
    pub fn copy_loops(self, loops: &[(&Loop, Value)]) {
        assert!(loops.iter().all(|(it, _)| it.before.successors().len() == 1));
        let (headers, conditions): (Vec<_>, Vec<_>) =
            loops.iter().map(|(it, condition)| (it.blocks[0].0, *condition)).unzip();
        unsafe {
            ffi::devshadow_copy_loops(
                self.function(),
                headers.as_ptr(),
                Value::list(&conditions),
                loops.len(),
            )
        }
    }

    pub fn parameter_count(self) -> u32 {
        unsafe { LLVMCountParams(self.function()) }
    }

    pub fn parameter(self, index: u32) -> Value {
        assert!(index < self.parameter_count());
        Value(unsafe { LLVMGetParam(self.raw(), index) })
    }

    /// The calls to this function.
    pub fn calls(self) -> Vec<Value> {
        let mut users = self.users();
        users.retain(|user| user.callee() == Some(*self));
        // Use lists run from the newest to the oldest.
        users.reverse();
        users
    }

    pub fn has_kernel_convention(self) -> bool {
        self.kernel_convention().is_some()
    }

    /// The language whose kernels have its calling convention.
    pub fn kernel_convention(self) -> Option<Language> {
        const PTX_KERNEL: u32 = 71;
        const AMDGPU_KERNEL: u32 = 91;
        match unsafe { LLVMGetFunctionCallConv(self.function()) } {
            PTX_KERNEL => Some(Language::Cuda),
            AMDGPU_KERNEL => Some(Language::Hip),
            _ => None,
        }
    }

    pub fn string_attribute(self, key: &str) -> Option<Name> {
        let (index, length) = (LLVMAttributeFunctionIndex, key.len() as u32);
        let attribute = unsafe {
            LLVMGetStringAttributeAtIndex(self.function(), index, key.as_ptr().cast(), length)
        };
        (!attribute.is_null()).then(|| {
            let value = Bytes::from_getter(|size| {
                let mut length = 0;
                let text = unsafe { LLVMGetStringAttributeValue(attribute, &raw mut length) };
                unsafe { *size = length as usize };
                text
            });
            unsafe { value.or_empty() }.into()
        })
    }

    pub fn set_string_attribute(self, key: &str, value: &str) {
        let [key, value] = [key, value].map(|it| CString::new(it).expect("it holds no NUL"));
        unsafe { LLVMAddTargetDependentFunctionAttr(self.function(), key.as_ptr(), value.as_ptr()) }
    }

    /// Has it compiled for the same processor as `other`.
    pub fn take_target_from(self, other: Self) {
        for key in ["target-cpu", "target-features"] {
            other
                .string_attribute(key)
                .inspect(|it| self.set_string_attribute(key, &it.to_string()));
        }
    }

    pub fn make_cuda_kernel(self) {
        unsafe {
            LLVMSetFunctionCallConv(self.function(), LLVMCallConv::LLVMPTXKernelCallConv as u32)
        }
    }

    /// Moves each of these, which have no effects, to the last block before all its uses that is in the same loop.
    pub fn sink(self, instructions: &[Value]) {
        assert!(instructions.iter().all(|it| it.is_instruction() && it.block().function() == self));
        unsafe {
            ffi::devshadow_sink(self.function(), Value::list(instructions), instructions.len())
        }
    }

    pub fn erase_dead_code(self) {
        unsafe { ffi::devshadow_erase_dead_code(self.function()) }
    }

    pub fn erase_unreachable_blocks(self) {
        unsafe { ffi::devshadow_erase_unreachable_blocks(self.function()) }
    }

    pub fn delete_body(self) {
        unsafe { ffi::devshadow_delete_body(self.function()) }
    }

    pub fn is_variadic(self) -> bool {
        unsafe { LLVMIsFunctionVarArg(self.value_type().0) != 0 }
    }

    /// Declares a function like this one, which takes `more` integers of 64 bits after the others.
    pub fn add_variant(self, name: &Name, more: u32) -> Self {
        Self(Value(unsafe { ffi::devshadow_add_variant(self.function(), Bytes::new(name), more) }))
    }

    pub fn move_body_to(self, variant: Self) {
        assert!(variant.is_declaration() && variant.parameter_count() >= self.parameter_count());
        unsafe { ffi::devshadow_move_body(self.function(), variant.function()) }
    }

    /// Gives it a body that calls `other`. One of the two is a variant of the other, and added arguments are zero.
    pub fn forward_to(self, other: Self) {
        assert!(self.is_declaration());
        unsafe { ffi::devshadow_forward(self.function(), other.function()) }
    }

    /// The added arguments are zero.
    pub fn redirect_calls_to(self, variant: Self) {
        unsafe { ffi::devshadow_redirect_calls(self.function(), variant.function()) }
    }

    pub fn remove_string_attribute(self, key: &str) {
        let (index, length) = (LLVMAttributeFunctionIndex, key.len() as u32);
        unsafe {
            LLVMRemoveStringAttributeAtIndex(self.function(), index, key.as_ptr().cast(), length)
        }
    }

    /// Adds or removes attributes such as `nounwind`. `memory` stands for `memory(none)`.
    pub fn set_attributes(self, names: &[&str], present: bool) -> Self {
        for name in names {
            let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
            assert!(kind != 0, "`{name}` is no attribute");
            let (function, index) = (self.function(), LLVMAttributeFunctionIndex);
            if present {
                let attribute =
                    unsafe { LLVMCreateEnumAttribute(self.module().context(), kind, 0) };
                unsafe { LLVMAddAttributeAtIndex(function, index, attribute) }
            } else {
                unsafe { LLVMRemoveEnumAttributeAtIndex(function, index, kind) }
            }
        }
        self
    }
}

/// Has the back end of this process take linear time in a function's blocks, from a low count on.
pub fn expect_huge_functions() {
    unsafe { ffi::devshadow_expect_huge_functions() }
}
