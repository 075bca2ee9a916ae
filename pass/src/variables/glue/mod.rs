//! The registration code that clang emitted, which ours joins.
//!
//! A second registration of an image would make a second copy of its variables,
//! so everything goes through clang's own handle.

pub mod entries;
pub mod existing;

use devshadow_formats::container;
use devshadow_formats::manifest::Language;

use crate::ir::special_arrays;
use crate::ir::target::Dialect;
use crate::llvm::{Builder, Global, Linkage, Module, Value};

pub const OFFLOAD_SECTION: &str = ".llvm.offloading";

const LINKED_BINARY: &str = "__cudaRegisterLinkedBinary";

/// The linker wrapper registers at 101, and nothing of a program's runs earlier.
const FIRST_PRIORITY: u64 = 101;

pub struct Glue {
    pub language: Language,
    /// The unit's device code is linked with that of other units.
    pub relocatable: bool,
    pub style: Style,
}

pub enum Style {
    /// `__X_module_ctor` registers the image, or hands a callback to NVIDIA's device link.
    Constructor(Global),
    /// The linker wrapper registers whatever is in a section of entries.
    Entries,
}

impl Glue {
    pub fn in_module(module: Module) -> Option<Self> {
        for language in [Language::Cuda, Language::Hip] {
            if let Some(constructor) =
                module.function(Dialect::of(language).internal("_module_ctor"))
            {
                let relocatable = match language {
                    Language::Cuda => linked_binary_call(constructor).is_some(),
                    Language::Hip => {
                        wrapped_image(module, language).is_some_and(Global::is_declaration)
                    }
                };
                let style = Style::Constructor(constructor);
                return Some(Self { language, relocatable, style });
            }
        }
        let embedded = || {
            let images = embedded_images(module);
            let containers = images.iter().filter_map(|bytes| container::read_all(bytes).ok());
            containers.flatten().flatten().next().map(|entry| entry.language)
        };
        Some(Self {
            language: entries::language(module).or_else(embedded)?,
            relocatable: true,
            style: Style::Entries,
        })
    }

    /// Has `register(handle)` called once the image is registered.
    pub fn on_registration(constructor: Global, language: Language, register: Global) {
        let module = constructor.module();
        if let Some(call) = linked_binary_call(constructor) {
            let both = module.add_function("__devshadow_register_all", register.value_type());
            let body = Builder::starting(both.set_linkage(Linkage::Internal));
            for callback in call.operands()[0].as_global().into_iter().chain([register]) {
                body.call(callback, &[both.parameter(0)]);
            }
            body.ret(None);
            return call.set_operand(0, *both);
        }
        let dialect = Dialect::of(language);
        let call_to = |name| calls_in(constructor, &dialect.internal(name)).next();
        if let Some(end) = call_to("RegisterFatBinaryEnd") {
            Builder::before(end).call(register, &[end.operands()[0]]);
            return;
        }
        let handle = call_to("RegisterFatBinary").expect("clang's constructor registers the image");
        let store = handle.users().into_iter().find(|user| user.opcode() == "store");
        let kept_in = store.expect("clang's constructor keeps the handle").operands()[1];
        for exit in returns(constructor) {
            let builder = Builder::before(exit);
            builder.call(register, &[builder.load(module.ptr(), kept_in)]);
        }
    }

    /// Has `function(argument)` called at start-up, after the registration.
    pub fn after_registration(&self, function: Global, argument: Value) {
        let constructor = match self.style {
            Style::Constructor(constructor) => constructor,
            Style::Entries => {
                let module = function.module();
                let ours =
                    module.add_function("__devshadow_module_ctor", module.void().function(&[]));
                Builder::starting(ours.set_linkage(Linkage::Internal)).ret(None);
                special_arrays::set_constructor(ours, FIRST_PRIORITY + 1);
                ours
            }
        };
        for exit in returns(constructor) {
            Builder::before(exit).call(function, &[argument]);
        }
    }

    /// Clang registers after the unit's static constructors, which may want a managed variable.
    pub fn register_first(&self) {
        if let Style::Constructor(constructor) = self.style {
            special_arrays::set_constructor(constructor, FIRST_PRIORITY);
        }
    }
}

/// NVIDIA's device link tells units apart by an id that clang makes of the source's name at most. nvcc
/// lets one file be compiled twice, and two folders each have a `kernel.cu`.
pub fn make_module_id_unique(module: Module, cuid: &[u8]) -> Option<()> {
    let call = linked_binary_call(module.function("__cuda_module_ctor")?)?;
    let (stored, old) = (call.operands()[2].as_global()?, call.operands()[2].pointed_text()?);
    let new = format!("__nv_{:x}", devshadow_formats::hash(cuid));
    module.get(old.with_prefix("__fatbinwrap"))?.set_name(format!("__fatbinwrap{new}"));
    call.callee()?.as_global()?.set_name(format!("{LINKED_BINARY}{new}"));
    stored.rebuild(module.bytes(format!("{new}\0").as_bytes()), 0);
    Some(())
}

/// The global that holds the image in a constructor-style unit.
pub fn wrapped_image(module: Module, language: Language) -> Option<Global> {
    let wrapper = module.variable(Dialect::of(language).internal("_fatbin_wrapper"))?;
    wrapper.initializer()?.element(2)?.without_casts().as_global()
}

/// The containers of device code that a host module carries.
pub fn embedded_images(module: Module) -> Vec<Vec<u8>> {
    let wrapped = [Language::Cuda, Language::Hip]
        .into_iter()
        .filter_map(|language| wrapped_image(module, language));
    let offloaded =
        module.variables().into_iter().filter(|global| global.section() == OFFLOAD_SECTION.into());
    wrapped.chain(offloaded).filter_map(|global| global.initializer()?.as_bytes()).collect()
}

fn calls_in(function: Global, callee: &str) -> impl Iterator<Item = Value> {
    function
        .instructions()
        .filter(move |call| call.callee().is_some_and(|found| found.has_name(callee)))
}

fn linked_binary_call(constructor: Global) -> Option<Value> {
    let is_it = |callee: Value| callee.name_starts_with(LINKED_BINARY);
    constructor.instructions().find(|call| call.callee().is_some_and(is_it))
}

fn returns(function: Global) -> Vec<Value> {
    function.instructions().filter(|instruction| instruction.opcode() == "ret").collect()
}
