//! Being loaded as a pass plugin. `shim/plugin.cpp` decides when each hook runs.

use std::ffi::{c_char, c_void};

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};

use super::ffi::{self, Bytes};
use super::{Global, Module, Value, version};

/// One value follows one module through a pipeline. No hook may panic.
///
/// `parameters` are those of `devshadow<…>`, and empty in a default pipeline.
pub trait Hooks: Default {
    /// Returns whether the code of a function has changed.
    fn before_pass(&mut self, module: Module, pass: &str, parameters: &[u8]) -> bool;
    /// Runs after each round of LLVM's own simplifications. Returns whether code changed; the
    /// control flow must not.
    fn simplify(&mut self, function: Global) -> bool;
    /// Runs between inlining and loop optimisation. Returns whether code changed.
    fn after_inlining(&mut self, module: Module, parameters: &[u8]) -> bool;
    fn finish(&mut self, module: Module, parameters: &[u8]);
}

/// Defines the library's two entry points: LLVM's, and the `devshadow` command's.
macro_rules! export {
    ($hooks:ty, $tools:expr) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        static DEVSHADOW_IR_TOOLS: devshadow_common::ir::Exported = $tools;

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn llvmGetPassPluginInfo() -> $crate::llvm::plugin::Info {
            $crate::llvm::plugin::describe::<$hooks>()
        }
    };
}
pub(crate) use export;

/// `PassPluginLibraryInfo`, which LLVM 22 made one pointer longer.
#[repr(C)]
pub struct Info([usize; if version::MAJOR >= 22 { 5 } else { 4 }]);

/// The shim's `RustHooks`.
#[repr(C)]
struct Table {
    create: extern "C" fn() -> *mut c_void,
    destroy: unsafe extern "C" fn(*mut c_void),
    before_pass: unsafe extern "C" fn(*mut c_void, LLVMModuleRef, Bytes, Bytes) -> bool,
    simplify: unsafe extern "C" fn(*mut c_void, LLVMValueRef) -> bool,
    after_inlining: unsafe extern "C" fn(*mut c_void, LLVMModuleRef, Bytes) -> bool,
    finish: unsafe extern "C" fn(*mut c_void, LLVMModuleRef, Bytes),
}

unsafe extern "C" {
    fn devshadow_loading_version() -> u32;
    fn devshadow_describe_plugin(info: *mut Info, version: *const c_char, hooks: &Table);
}

pub fn describe<H: Hooks>() -> Info {
    exit_if_loaded_by_another_llvm();
    let table = Table {
        create: create::<H>,
        destroy: destroy::<H>,
        before_pass: before_pass::<H>,
        simplify: simplify::<H>,
        after_inlining: after_inlining::<H>,
        finish: finish::<H>,
    };
    let mut info = Info(Default::default());
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    unsafe { devshadow_describe_plugin(&raw mut info, version, &table) };
    info
}

fn exit_if_loaded_by_another_llvm() {
    let loaded_by = unsafe { devshadow_loading_version() };
    if ![0, version::MAJOR].contains(&loaded_by) {
        // Nothing of LLVM's C++ interface is safe to call, its diagnostics included.
        eprintln!(
            "error: devshadow: this plugin was built for LLVM {}, but LLVM {loaded_by} loaded it\n  \
             help: rebuild it with `LLVM_CONFIG=llvm-config-{loaded_by} cargo build --release`",
            version::MAJOR
        );
        std::process::exit(1);
    }
    if unsafe { ffi::devshadow_abi_checks_differ() } {
        eprintln!(
            "error: devshadow: this plugin and the LLVM that loaded it differ in LLVM_ABI_BREAKING_CHECKS, as builds with and without assertions do\n  \
             help: rebuild it with LLVM_CONFIG set to that LLVM's own llvm-config"
        );
        std::process::exit(1);
    }
}

/// Deletes the files that the loading tool has opened for output.
pub fn remove_unfinished_outputs() {
    unsafe { ffi::devshadow_remove_unfinished_outputs() }
}

extern "C" fn create<H: Hooks>() -> *mut c_void {
    Box::into_raw(Box::<H>::default()).cast()
}

unsafe extern "C" fn destroy<H: Hooks>(hooks: *mut c_void) {
    drop(unsafe { Box::from_raw(hooks.cast::<H>()) });
}

unsafe extern "C" fn before_pass<H: Hooks>(
    hooks: *mut c_void,
    module: LLVMModuleRef,
    pass: Bytes,
    parameters: Bytes,
) -> bool {
    let pass = String::from_utf8_lossy(unsafe { pass.or_empty() });
    unsafe { (*hooks.cast::<H>()).before_pass(Module(module), &pass, parameters.or_empty()) }
}

unsafe extern "C" fn simplify<H: Hooks>(hooks: *mut c_void, function: LLVMValueRef) -> bool {
    unsafe { (*hooks.cast::<H>()).simplify(Global(Value(function))) }
}

unsafe extern "C" fn after_inlining<H: Hooks>(
    hooks: *mut c_void,
    module: LLVMModuleRef,
    parameters: Bytes,
) -> bool {
    unsafe { (*hooks.cast::<H>()).after_inlining(Module(module), parameters.or_empty()) }
}

unsafe extern "C" fn finish<H: Hooks>(
    hooks: *mut c_void,
    module: LLVMModuleRef,
    parameters: Bytes,
) {
    unsafe { (*hooks.cast::<H>()).finish(Module(module), parameters.or_empty()) }
}
