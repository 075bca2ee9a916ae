//! The calls that LLVM makes into the plugin. No panic gets past them.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};

use llvm_sys::core::LLVMGetVersion;
use llvm_sys::prelude::LLVMModuleRef;

use super::ffi::{self, Bytes};
use super::{Module, version};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::job::Job;
use crate::options::Options;
use crate::session::Session;

/// `PassPluginLibraryInfo`, which LLVM 22 made one pointer longer.
#[repr(C)]
pub struct PluginInfo([usize; if version::MAJOR >= 22 { 5 } else { 4 }]);

#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    let [mut loaded_by, mut minor, mut patch] = [0; 3];
    unsafe { LLVMGetVersion(&raw mut loaded_by, &raw mut minor, &raw mut patch) };
    if loaded_by != version::MAJOR {
        // Nothing of LLVM's C++ interface is safe to call, its diagnostics included.
        eprintln!(
            "error: devshadow: this plugin was built for LLVM {}, but LLVM {loaded_by} loaded it\n  \
             help: rebuild it with `LLVM_CONFIG=llvm-config-{loaded_by} cargo build --release`",
            version::MAJOR
        );
        std::process::exit(1);
    }
    let mut info = PluginInfo(Default::default());
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    unsafe { ffi::devshadow_describe_plugin((&raw mut info).cast(), version) };
    info
}

/// The session starts with the first pass, where there is a module to report errors on.
#[derive(Default)]
struct State {
    session: Option<Session>,
    failed: bool,
}

impl State {
    /// Runs one step and reports what it has to say. After an error no more steps run.
    fn step<T: Default>(
        &mut self,
        module: Module,
        step: impl FnOnce(&mut Session) -> Result<T>,
    ) -> T {
        if self.failed {
            return T::default();
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            step(self.session.get_or_insert_with(|| {
                Session::new(Job::of_this_process(), module.remarks_enabled())
            }))
        }));
        let said = self.session.as_mut().map(Session::take_diagnostics);
        for diagnostic in said.unwrap_or_default() {
            report(module, &diagnostic);
        }
        let outcome = outcome.unwrap_or_else(|payload| Err(Diagnostic::from_panic(&*payload)));
        outcome.unwrap_or_else(|error| {
            self.failed = true;
            if !self.session.as_ref().is_some_and(Session::is_under_clang) {
                // `opt` exits at the first error and would leave an empty output behind.
                unsafe { ffi::devshadow_remove_unfinished_outputs() };
            }
            report(module, &error);
            T::default()
        })
    }
}

fn report(module: Module, diagnostic: &Diagnostic) {
    let text = format!("devshadow: {diagnostic}");
    match diagnostic.severity {
        Severity::Remark => module.remark(&diagnostic.message),
        severity => unsafe {
            ffi::devshadow_diagnose(module.0, severity == Severity::Error, Bytes::new(&text));
        },
    }
}

/// The options of a named pass, else those of the environment and the command line.
unsafe fn options(session: &Session, named: Bytes) -> Result<Options> {
    match unsafe { named.get() } {
        Some(text) if !text.is_empty() => Options::parse(text),
        _ => Options::parse(session.ambient_options()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_session_new() -> *mut c_void {
    Box::into_raw(Box::<State>::default()).cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_session_free(state: *mut c_void) {
    drop(unsafe { Box::from_raw(state.cast::<State>()) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_before_pass(
    state: *mut c_void,
    module: LLVMModuleRef,
    pass: Bytes,
    named: Bytes,
) {
    let module = Module(module);
    unsafe { &mut *state.cast::<State>() }.step(module, |session| {
        let options = unsafe { options(session, named) }?;
        let pass = String::from_utf8_lossy(unsafe { pass.or_empty() });
        session.before_pass(module, &options, &pass)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_lower_counters(state: *mut c_void, module: LLVMModuleRef) -> bool {
    let module = Module(module);
    unsafe { &mut *state.cast::<State>() }
        .step(module, |session| Ok(session.lower_counters(module)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_finish(state: *mut c_void, module: LLVMModuleRef, named: Bytes) {
    let module = Module(module);
    unsafe { &mut *state.cast::<State>() }.step(module, |session| {
        let options = unsafe { options(session, named) }?;
        session.finish(module, &options).map(drop)
    });
}
