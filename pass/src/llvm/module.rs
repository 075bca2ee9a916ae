//! A module: finding globals in it and adding new ones.

use std::ffi::{CStr, CString};

use devshadow_common::diagnostic::{Diagnostic, Severity};
use devshadow_formats::Name;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};

use super::ffi::{self, Bytes, Sink};
use super::value::collect;
use super::{Builder, Global, Linkage, Type, Value};

#[derive(Clone, Copy)]
pub struct Module(pub(super) LLVMModuleRef);

impl Module {
    pub(super) fn context(self) -> LLVMContextRef {
        unsafe { LLVMGetModuleContext(self.0) }
    }

    pub fn triple(self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.0)) }.to_string_lossy().into_owned()
    }

    pub fn set_triple(self, triple: &CStr) {
        unsafe { LLVMSetTarget(self.0, triple.as_ptr()) }
    }

    /// Gives a module with no data layout its target's, so that sizes are those of the image.
    pub fn ensure_layout(self) {
        unsafe { ffi::devshadow_ensure_layout(self.0, Bytes::new(&self.triple())) }
    }

    pub fn source_name(self) -> Name {
        unsafe { Bytes::from_getter(|size| LLVMGetSourceFileName(self.0, size)).or_empty() }.into()
    }

    /// The address space of a variable for which none is chosen.
    pub fn default_globals_space(self) -> u32 {
        unsafe { ffi::devshadow_default_globals_space(self.0) }
    }

    /// The assembly that stands outside any function.
    pub fn assembly_text(self) -> Vec<u8> {
        unsafe { Bytes::from_getter(|size| LLVMGetModuleInlineAsm(self.0, size)).or_empty() }
            .to_vec()
    }

    pub fn set_assembly_text(self, text: &[u8]) {
        unsafe { LLVMSetModuleInlineAsm2(self.0, text.as_ptr().cast(), text.len()) }
    }

    pub fn variables(self) -> Vec<Global> {
        collect(unsafe { LLVMGetFirstGlobal(self.0) }, LLVMGetNextGlobal, |raw| Global(Value(raw)))
    }

    /// The variables that it defines.
    pub fn definitions(self) -> Vec<Global> {
        let mut variables = self.variables();
        variables.retain(|variable| !variable.is_declaration());
        variables
    }

    pub fn functions(self) -> Vec<Global> {
        collect(unsafe { LLVMGetFirstFunction(self.0) }, LLVMGetNextFunction, |raw| {
            Global(Value(raw))
        })
    }

    /// The variable, function or alias of this name.
    pub fn get(self, name: impl AsRef<[u8]>) -> Option<Global> {
        Value::present(unsafe { ffi::devshadow_named_value(self.0, Bytes::new(&name)) }).map(Global)
    }

    pub fn variable(self, name: impl AsRef<[u8]>) -> Option<Global> {
        self.get(name).filter(|global| global.is_variable())
    }

    pub fn function(self, name: impl AsRef<[u8]>) -> Option<Global> {
        self.get(name).filter(|global| global.is_function())
    }

    pub fn declare_variable(self, name: impl AsRef<[u8]>, ty: Type, address_space: u32) -> Global {
        let raw = unsafe { LLVMAddGlobalInAddressSpace(self.0, ty.0, c"".as_ptr(), address_space) };
        let variable = Global(Value(raw));
        variable.set_name(name);
        variable
    }

    /// An external variable.
    pub fn define_variable(
        self,
        name: impl AsRef<[u8]>,
        initializer: Value,
        address_space: u32,
    ) -> Global {
        let variable = self.declare_variable(name, initializer.ty(), address_space);
        variable.set_initializer(initializer);
        variable
    }

    pub fn internal_variable(self, name: impl AsRef<[u8]>, initializer: Value) -> Global {
        self.define_variable(name, initializer, 0).set_linkage(Linkage::Internal)
    }

    pub fn private_constant(self, name: impl AsRef<[u8]>, initializer: Value) -> Global {
        let variable = self.define_variable(name, initializer, 0);
        variable.set_linkage(Linkage::Private).set_constant(true)
    }

    pub fn c_string(self, text: impl AsRef<[u8]>) -> Value {
        let terminated = [text.as_ref(), &[0]].concat();
        *self.private_constant("__devshadow_text", self.bytes(&terminated)).set_alignment(1)
    }

    pub fn add_alias(self, name: &Name, target: Global) -> Global {
        let raw =
            unsafe { LLVMAddAlias2(self.0, target.value_type().0, 0, target.raw(), c"".as_ptr()) };
        let alias = Global(Value(raw));
        alias.set_name(name);
        alias
    }

    /// A new function; LLVM adds a number if the name is taken.
    pub fn add_function(self, name: impl AsRef<[u8]>, ty: Type) -> Global {
        // An intrinsic gets its attributes only if it is named from the start.
        let name = CString::new(name.as_ref()).expect("no name holds a NUL");
        Global(Value(unsafe { LLVMAddFunction(self.0, name.as_ptr(), ty.0) }))
    }

    /// The module's declaration of a function, added if it has none.
    pub fn declare_function(self, name: impl AsRef<[u8]>, ty: Type) -> Global {
        self.function(&name).unwrap_or_else(|| self.add_function(name, ty))
    }

    /// Links in IR text of our own.
    pub fn link_text(self, text: &str) {
        let mut error = Vec::new();
        let linked =
            unsafe { ffi::devshadow_link_text(self.0, Bytes::new(text), Sink::new(&mut error)) };
        assert!(linked, "bad IR template: {}", String::from_utf8_lossy(&error));
    }

    /// Links in the text that declares the function `name`.
    pub fn link_declaration(self, name: &str, text: &str) -> Global {
        // The linker brings a declaration along only if something uses it.
        self.link_text(&format!("{text}\n@__devshadow_user = constant ptr @{name}"));
        self.get("__devshadow_user").into_iter().for_each(Global::erase);
        self.function(name).expect("the text declares it")
    }

    /// A constant as it lies in memory; nothing if it holds an address.
    pub fn constant_bytes(self, constant: Value) -> Option<Vec<u8>> {
        assert!(constant.is(LLVMIsAConstant));
        let mut bytes = vec![0; self.size_of(constant.ty()) as usize];
        unsafe { ffi::devshadow_constant_bytes(self.0, constant.0, bytes.as_mut_ptr()) }
            .then_some(bytes)
    }

    /// Splits a pointer into a base and a constant number of bytes.
    pub fn base_and_offset(self, pointer: Value) -> (Value, i64) {
        let mut offset = 0;
        let base = unsafe { ffi::devshadow_strip_offset(self.0, pointer.0, &raw mut offset) };
        (Value(base), offset)
    }

    /// Leaves `functions` as declarations, and returns their code for [`Self::link_needed`].
    pub fn set_aside(self, functions: &[Global]) -> Vec<u8> {
        let (functions, mut bytes) = (Vec::from_iter(functions.iter().map(|it| **it)), Vec::new());
        let list = Value::list(&functions);
        unsafe { ffi::devshadow_set_aside(self.0, list, functions.len(), Sink::new(&mut bytes)) };
        bytes
    }

    /// Links in those functions of `bitcode` that are declared here, as internal ones. They use the
    /// variables that are here already.
    pub fn link_needed(self, bitcode: &[u8]) -> Result<(), String> {
        let mut error = Vec::new();
        match unsafe {
            ffi::devshadow_link_needed(self.0, Bytes::new(bitcode), Sink::new(&mut error))
        } {
            true => Ok(()),
            false => Err(String::from_utf8_lossy(&error).into_owned()),
        }
    }

    pub fn bitcode(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        unsafe { ffi::devshadow_write(self.0, false, Sink::new(&mut bytes)) };
        bytes
    }

    pub fn remarks_enabled(self) -> bool {
        unsafe { ffi::devshadow_remarks_enabled(self.0) }
    }

    /// Says it through the loading tool, as one of that tool's own messages.
    pub fn report(self, diagnostic: &Diagnostic) {
        if diagnostic.severity == Severity::Remark {
            return self.remark(&diagnostic.message);
        }
        let (is_error, text) =
            (diagnostic.severity == Severity::Error, format!("devshadow: {diagnostic}"));
        unsafe { ffi::devshadow_diagnose(self.0, is_error, Bytes::new(&text)) }
    }

    /// A remark needs a function to stand on, so a module with none gets one for a moment.
    fn remark(self, text: &str) {
        let emit =
            |anchor: Global| unsafe { ffi::devshadow_remark(anchor.raw(), Bytes::new(text)) };
        let mut function = unsafe { LLVMGetFirstFunction(self.0) };
        while !function.is_null() && unsafe { LLVMIsDeclaration(function) } != 0 {
            function = unsafe { LLVMGetNextFunction(function) };
        }
        if let Some(function) = Value::present(function) {
            return emit(Global(function));
        }
        let anchor = self.add_function("devshadow", self.void().function(&[]));
        Builder::starting(anchor).ret(None);
        emit(anchor);
        anchor.erase();
    }
}
