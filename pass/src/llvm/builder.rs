//! Emitting instructions.

use std::ffi::c_char;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMBuilderRef;
use llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMInlineAsmDialect};

use super::{Comparison, Global, Module, Shape, Type, Value, ffi};

pub struct Builder {
    raw: LLVMBuilderRef,
    module: Module,
}

const UNNAMED: *const c_char = c"".as_ptr();

impl Builder {
    fn new(module: Module) -> Self {
        let raw = unsafe { LLVMCreateBuilderInContext(module.context()) };
        Self { raw, module }
    }

    /// New instructions also take this one's debug location.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::new(instruction.block().function().module());
        unsafe { LLVMPositionBuilderBefore(builder.raw, instruction.0) };
        builder
    }

    pub fn module(&self) -> Module {
        self.module
    }

    /// In a new block that runs before `instruction` if `condition` holds, which it seldom does.
    pub fn rarely_before(instruction: Value, condition: Value) -> Self {
        Self::before(instruction.add_rare_branch(condition))
    }

    /// Gives a function that has no body its first block.
    pub fn starting(function: Global) -> Self {
        let builder = Self::new(function.module());
        let block = unsafe {
            LLVMAppendBasicBlockInContext(builder.module.context(), function.function(), UNNAMED)
        };
        unsafe { LLVMPositionBuilderAtEnd(builder.raw, block) };
        builder
    }

    pub fn call(&self, function: Global, arguments: &[Value]) -> Value {
        self.call_as(function.value_type(), *function, arguments)
    }

    /// Calls a function of the GPU runtime or the C library, however the module declares it.
    pub fn call_external(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let ty = signature(result, arguments);
        self.call_as(ty, *self.module.declare_function(name, ty), arguments)
    }

    fn call_as(&self, ty: Type, callee: Value, arguments: &[Value]) -> Value {
        let (list, count) = (Value::list(arguments), arguments.len() as u32);
        Value(unsafe { LLVMBuildCall2(self.raw, ty.0, callee.0, list, count, UNNAMED) })
    }

    /// Assembly that returns nothing and touches no memory that the program reads.
    pub fn assembly(&self, text: &str, constraints: &str, arguments: &[Value]) {
        let call = self.call_assembly(text, constraints, self.module.void(), arguments);
        unsafe { ffi::devshadow_set_hidden_effect(call.0) }
    }

    /// Assembly that only puts a value in a register of 32 bits.
    pub fn read_by_assembly(&self, text: &str, result: Type) -> Value {
        self.call_assembly(text, "=r", result, &[])
    }

    fn call_assembly(
        &self,
        text: &str,
        constraints: &str,
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let ty = signature(result, arguments);
        let raw = |text: &str| text.as_ptr().cast_mut().cast();
        let (side_effects, dialect) =
            (result == self.module.void(), LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
        let assembly = unsafe {
            LLVMGetInlineAsm(
                ty.0,
                raw(text),
                text.len(),
                raw(constraints),
                constraints.len(),
                side_effects.into(),
                0,
                dialect,
                0,
            )
        };
        self.call_as(ty, Value(assembly), arguments)
    }

    /// With the callee's calling convention and parameter attributes, such as `byval`.
    pub fn call_as_declared(&self, function: Global, arguments: &[Value]) {
        unsafe { ffi::devshadow_match_callee(self.call(function, arguments).0) }
    }

    pub fn ret(&self, value: Option<Value>) {
        match value {
            Some(value) => unsafe { LLVMBuildRet(self.raw, value.0) },
            None => unsafe { LLVMBuildRetVoid(self.raw) },
        };
    }

    pub fn alloca(&self, ty: Type, alignment: u32) -> Value {
        let slot = unsafe { LLVMBuildAlloca(self.raw, ty.0, UNNAMED) };
        unsafe { LLVMSetAlignment(slot, alignment) };
        Value(slot)
    }

    pub fn load(&self, ty: Type, pointer: Value) -> Value {
        Value(unsafe { LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED) })
    }

    pub fn volatile_load(&self, ty: Type, pointer: Value) -> Value {
        let load = self.load(ty, pointer);
        unsafe { LLVMSetVolatile(load.0, 1) };
        load
    }

    pub fn unaligned_load(&self, ty: Type, pointer: Value) -> Value {
        let load = self.load(ty, pointer);
        unsafe { LLVMSetAlignment(load.0, 1) };
        load
    }

    /// A load of something that no running code changes.
    pub fn invariant_load(&self, ty: Type, pointer: Value) -> Value {
        let load = self.load(ty, pointer);
        let empty =
            unsafe { LLVMMetadataAsValue(self.module.context(), self.module.metadata_node(&[])) };
        unsafe { LLVMSetMetadata(load.0, self.module.metadata_kind("invariant.load"), empty) };
        load
    }

    pub fn store(&self, value: Value, pointer: Value) {
        unsafe { LLVMBuildStore(self.raw, value.0, pointer.0) };
    }

    pub fn atomic_add(&self, pointer: Value, value: Value) {
        let (add, relaxed) = (
            LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd,
            LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic,
        );
        unsafe { LLVMBuildAtomicRMW(self.raw, add, pointer.0, value.0, relaxed, 0) };
    }

    pub fn add(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildAdd(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn subtract(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildSub(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn multiply(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildMul(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn divide_signed(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildSDiv(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn and(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildAnd(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn or(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildOr(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn xor(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildXor(self.raw, left.0, right.0, UNNAMED) })
    }

    /// The wrapping `add`, `sub` or `mul`.
    pub fn apply(&self, operation: &str, left: Value, right: Value) -> Value {
        match operation {
            "add" => self.add(left, right),
            "sub" => self.subtract(left, right),
            _ => self.multiply(left, right),
        }
    }

    /// The result of the signed `add`, `sub` or `mul`, and whether it overflows.
    pub fn checked(&self, operation: &str, left: Value, right: Value) -> (Value, Value) {
        let name = format!("llvm.s{operation}.with.overflow.i{}", left.ty().bits());
        let pair = self.module.structure(&[left.ty().zero(), self.module.int(1).zero()]).ty();
        let both = self.call_external(&name, pair, &[left, right]);
        (self.member(both, 0), self.member(both, 1))
    }

    pub fn member(&self, aggregate: Value, index: u32) -> Value {
        Value(unsafe { LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED) })
    }

    pub fn lane(&self, vector: Value, index: u64) -> Value {
        Value(unsafe {
            LLVMBuildExtractElement(self.raw, vector.0, self.module.i32(index).0, UNNAMED)
        })
    }

    /// The builder must stand among its block's phis.
    pub fn phi(&self, ty: Type) -> Value {
        Value(unsafe { LLVMBuildPhi(self.raw, ty.0, UNNAMED) })
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(unsafe { LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED) })
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFreeze(self.raw, value.0, UNNAMED) })
    }

    pub fn shift_right(&self, value: Value, bits: Value) -> Value {
        Value(unsafe { LLVMBuildLShr(self.raw, value.0, bits.0, UNNAMED) })
    }

    pub fn are_equal(&self, left: Value, right: Value) -> Value {
        self.compare(left, Comparison::LLVMIntEQ, right)
    }

    pub fn compare(&self, left: Value, comparison: Comparison, right: Value) -> Value {
        Value(unsafe { LLVMBuildICmp(self.raw, comparison, left.0, right.0, UNNAMED) })
    }

    pub fn not(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildNot(self.raw, value.0, UNNAMED) })
    }

    pub fn address_as_number(&self, pointer: Value) -> Value {
        Value(unsafe { LLVMBuildPtrToInt(self.raw, pointer.0, self.module.int(64).0, UNNAMED) })
    }

    pub fn number_as_address(&self, number: Value, space: u32) -> Value {
        Value(unsafe {
            LLVMBuildIntToPtr(self.raw, number.0, self.module.ptr_in(space).0, UNNAMED)
        })
    }

    pub fn is_nonzero(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildIsNotNull(self.raw, value.0, UNNAMED) })
    }

    /// Zero-extends or truncates.
    pub fn resize(&self, value: Value, to: Type) -> Value {
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, to.0, 0, UNNAMED) })
    }

    /// Sign-extends or truncates.
    pub fn resize_signed(&self, value: Value, to: Type) -> Value {
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, to.0, 1, UNNAMED) })
    }

    /// The bits of a floating-point number as a `double`.
    pub fn as_double_bits(&self, number: Value) -> Value {
        unsafe {
            let double = LLVMDoubleTypeInContext(self.module.context());
            let wide = LLVMBuildFPCast(self.raw, number.0, double, UNNAMED);
            Value(LLVMBuildBitCast(self.raw, wide, self.module.int(64).0, UNNAMED))
        }
    }

    pub fn cast_pointer(&self, pointer: Value, to: Type) -> Value {
        Value(unsafe { LLVMBuildPointerCast(self.raw, pointer.0, to.0, UNNAMED) })
    }

    /// The address of element `index` of an array of `element`.
    pub fn index(&self, element: Type, base: Value, index: Value) -> Value {
        Value(unsafe {
            LLVMBuildInBoundsGEP2(self.raw, element.0, base.0, Value::list(&[index]), 1, UNNAMED)
        })
    }

    /// Computes a constant expression or aggregate at run time, from other operands.
    pub fn recompute(&self, constant: Value, operands: &[Value]) -> Value {
        if constant.is_expression() {
            let instruction =
                Value(unsafe { ffi::devshadow_expression_as_instruction(constant.0) });
            for (index, &operand) in operands.iter().enumerate() {
                instruction.set_operand(index, operand);
            }
            unsafe { LLVMInsertIntoBuilder(self.raw, instruction.0) };
            return instruction;
        }
        let is_vector = matches!(constant.ty().shape(), Shape::Vector(_));
        let insert = |whole: Value, (index, part): (u32, &Value)| {
            Value(if is_vector {
                let lane = self.module.i32(index.into());
                unsafe { LLVMBuildInsertElement(self.raw, whole.0, part.0, lane.0, UNNAMED) }
            } else {
                unsafe { LLVMBuildInsertValue(self.raw, whole.0, part.0, index, UNNAMED) }
            })
        };
        (0..).zip(operands).fold(constant.ty().undef(), insert)
    }
}

fn signature(result: Type, arguments: &[Value]) -> Type {
    let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    result.function(&parameters)
}

impl Drop for Builder {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}
