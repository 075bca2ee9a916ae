//! Writing a function that takes an image's handle and registers things with the GPU runtime.

use devshadow_formats::image::Symbol;
use devshadow_formats::manifest::{Language, Variable};

use super::rows;
use crate::ir::target::Dialect;
use crate::ir::template::Template;
use crate::llvm::{Builder, Global, Linkage, Module, Type, Value};
use crate::variables::shadow::managed::Parts;

/// A kernel's host handle and its name.
pub type Kernel<'a> = (Value, &'a str);

pub struct Registrar {
    module: Module,
    dialect: &'static Dialect,
    function: Global,
    body: Builder,
}

impl Registrar {
    pub fn new(module: Module, language: Language, name: &str) -> Self {
        let function = module.add_function(name, module.void().function(&[module.ptr()]));
        let body = Builder::starting(function.set_linkage(Linkage::Internal));
        Self { module, dialect: Dialect::of(language), function, body }
    }

    pub fn finish(self) -> Global {
        self.body.ret(None);
        self.function
    }

    pub fn table(&self, table: Global) {
        rows::register_each(&self.body, self.dialect, self.handle(), table);
    }

    pub fn variable(&self, shadow: Value, symbol: &Symbol) {
        let module = self.module;
        let (name, no) = (module.c_string(&symbol.name), module.i32(0));
        let (size, constant) = (module.i64(symbol.size), module.i32(symbol.constant.into()));
        self.call("RegisterVar", module.void(), &[shadow, name, name, no, size, constant, no]);
    }

    pub fn managed(&self, parts: &Parts, variable: &Variable) {
        let (module, slot) = (self.module, *parts.slot);
        let (name, size) = (module.c_string(&variable.symbol), module.i64(variable.image_size()));
        if let Some(initial) = parts.initial {
            let once = Template(include_str!("hip_register_managed.ll")).instantiate(module, &[]);
            let align = module.i32(variable.align.into());
            self.body.call(once, &[self.handle(), slot, *initial, name, size, align]);
        } else {
            // The eight parameters of CUDA's header, not the six with which clang declares it.
            let no = module.i32(0);
            self.call("RegisterManagedVar", module.void(), &[slot, name, name, no, size, no, no]);
        }
    }

    pub fn kernel(&self, (stub, symbol): Kernel) {
        let module = self.module;
        let (name, no_thread_limit) = (module.c_string(symbol), module.i32(u32::MAX.into()));
        let arguments = [&[stub, name, name, no_thread_limit][..], &[module.null(); 5]].concat();
        self.call("RegisterFunction", module.int(32), &arguments);
    }

    fn handle(&self) -> Value {
        self.function.parameter(0)
    }

    /// Each of the runtime's functions takes the handle first.
    fn call(&self, name: &str, result: Type, arguments: &[Value]) {
        let arguments = [&[self.handle()], arguments].concat();
        self.body.call_external(&self.dialect.internal(name), result, &arguments);
    }
}
