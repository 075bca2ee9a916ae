//! A module that devshadow read itself, in a context of its own.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};

use llvm_sys::core::{LLVMContextCreate, LLVMContextDispose};
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};

use super::Module;
use super::ffi::{self, Bytes, Sink};

pub struct OwnedModule {
    context: LLVMContextRef,
    module: Module,
}

// The context is not shared with any other module.
unsafe impl Send for OwnedModule {}

thread_local! {
    static BEING_READ: RefCell<String> = const { RefCell::new(String::new()) };
}

impl OwnedModule {
    /// An error starts with its line and column.
    pub fn from_text(name: &str, text: &[u8]) -> Result<Self, String> {
        let text = Bytes::new(devshadow_formats::without_bom(text));
        Self::parse(name, |context, sink| unsafe {
            ffi::devshadow_parse_text(context, Bytes::new(name), text, sink)
        })
    }

    pub fn from_bitcode(name: &str, code: &[u8], with_bodies: bool) -> Result<Self, String> {
        let (label, code) = (Bytes::new(name), Bytes::new(code));
        Self::parse(name, |context, sink| unsafe {
            ffi::devshadow_parse_bitcode(context, label, code, with_bodies, sink)
        })
    }

    fn parse(
        name: &str,
        parse: impl FnOnce(LLVMContextRef, Sink) -> LLVMModuleRef,
    ) -> Result<Self, String> {
        BEING_READ.set(name.to_owned());
        let context = unsafe { LLVMContextCreate() };
        let mut error = Vec::new();
        let module = parse(context, Sink::new(&mut error));
        let owned = Self { context, module: Module(module) };
        if module.is_null() {
            return Err(String::from_utf8_lossy(&error).into_owned());
        }
        Ok(owned)
    }

    pub fn module(&self) -> Module {
        self.module
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut error = Vec::new();
        if unsafe { ffi::devshadow_verify(self.module.0, Sink::new(&mut error)) } {
            return Ok(());
        }
        Err(String::from_utf8_lossy(&error).trim_end().to_owned())
    }

    pub fn write(&self, as_text: bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        unsafe { ffi::devshadow_write(self.module.0, as_text, Sink::new(&mut bytes)) };
        bytes
    }
}

impl Drop for OwnedModule {
    fn drop(&mut self) {
        // A context deletes its modules.
        unsafe { LLVMContextDispose(self.context) }
    }
}

/// Makes an error that LLVM cannot return from, such as a broken module with
/// debug info, end the process with a message that names the file and status 1.
pub fn exit_on_fatal_error() {
    extern "C" fn handler(reason: *const c_char) {
        let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
        BEING_READ
            .with_borrow(|file| eprintln!("devshadow: {file}: error: LLVM gave up: {reason}"));
        unsafe { libc::_exit(1) }
    }
    unsafe { ffi::devshadow_on_fatal_error(handler) }
}
