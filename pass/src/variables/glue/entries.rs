//! Offload entries: under the new driver with `-fgpu-rdc`, the linker wrapper registers these.
//!
//! ```c
//! struct Entry { void *address; char *name; size_t size; int32_t flags, data; };
//! struct VersionedEntry { uint64_t zero; uint16_t version, language; uint32_t flags;
//!                         void *address; char *name; uint64_t size, data; void *aux; };
//! ```

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use crate::ir::special_arrays;
use crate::ir::target::Dialect;
use crate::llvm::version::{self, VERSIONED_OFFLOAD_ENTRIES as VERSIONED};
use crate::llvm::{Global, Linkage, Module, Value};

const ADDRESS_FIELD: usize = if VERSIONED { 4 } else { 0 };
const NAME_FIELD: usize = ADDRESS_FIELD + 1;
const SIZE_FIELD: usize = ADDRESS_FIELD + 2;
const FLAGS_FIELD: usize = 3;
const LANGUAGE_FIELD: usize = 2;

const KIND_MASK: u64 = 7;
const MANAGED_KIND: u64 = 1;
const CONSTANT_FLAG: u64 = if version::ENTRY_HAS_CONSTANT_FLAG { 16 } else { 0 };

#[derive(Clone, Copy)]
pub struct Entry(Global);

/// What a new entry registers.
pub enum Subject {
    Kernel,
    Variable { size: u64, constant: bool },
    Managed { size: u64, data: u64, slot: Value },
}

fn section(language: Language) -> String {
    if version::ONE_ENTRY_SECTION {
        return "llvm_offload_entries".into();
    }
    format!("{}_offloading_entries", Dialect::of(language).prefix)
}

fn number(language: Language) -> u64 {
    match language {
        Language::Cuda => 2,
        Language::Hip => version::HIP_OFFLOAD_KIND,
    }
}

pub fn language(module: Module) -> Option<Language> {
    Entry::all(module).first()?.language()
}

pub fn add(
    module: Module,
    language: Language,
    address: Value,
    symbol: &str,
    subject: &Subject,
) -> Global {
    let (flags, size, data, aux) = match *subject {
        Subject::Kernel => (0, 0, 0, module.null()),
        Subject::Variable { size, constant } => {
            (if constant { CONSTANT_FLAG } else { 0 }, size, 0, module.null())
        }
        Subject::Managed { size, data, slot } => (MANAGED_KIND, size, data, slot),
    };
    let (name, size, flags) = (module.c_string(symbol), module.i64(size), module.i32(flags));
    let fields = if VERSIONED {
        let [version, language] = [1, number(language)].map(|field| module.int(16).constant(field));
        vec![module.i64(0), version, language, flags, address, name, size, module.i64(data), aux]
    } else {
        vec![address, name, size, flags, module.i32(data)]
    };
    let entry =
        module.define_variable(format!(".offloading.entry.{symbol}"), module.structure(&fields), 0);
    entry
        .set_linkage(Linkage::Internal)
        .set_constant(true)
        .set_section(&section(language))
        .set_alignment(8)
}

/// Refuses a managed variable that the linker wrapper would skip without a word.
pub fn check_can_register_managed(name: &Name) -> Result<()> {
    if !VERSIONED {
        fail!(
            "clang {} cannot register managed variable `{}` under `--offload-new-driver -fgpu-rdc`", version::MAJOR, name.readable();
            "use `--no-offload-new-driver`, or clang 20 or later"
        );
    }
    Ok(())
}

/// The same for HIP's own `__managed__`.
pub fn check_managed_can_register(module: Module) -> Result<()> {
    let is_managed = |entry: &Entry| {
        entry.integer(FLAGS_FIELD).is_some_and(|flags| flags & KIND_MASK == MANAGED_KIND)
    };
    let mut managed = Entry::all(module).into_iter().filter(is_managed);
    managed.try_for_each(|entry| check_can_register_managed(&entry.symbol().unwrap_or_default()))
}

impl Entry {
    pub fn all(module: Module) -> Vec<Self> {
        let sections =
            [Language::Cuda, Language::Hip].map(|language| Name::from(section(language)));
        let in_section =
            module.variables().into_iter().filter(|global| sections.contains(&global.section()));
        in_section.map(Self).filter(|entry| entry.language().is_some()).collect()
    }

    fn field(self, index: usize) -> Option<Value> {
        self.0.initializer()?.element(index)
    }

    fn integer(self, index: usize) -> Option<u64> {
        self.field(index)?.as_integer()
    }

    /// Nothing for OpenMP's entries, which can share the section.
    fn language(self) -> Option<Language> {
        self.integer(SIZE_FIELD)?;
        [Language::Cuda, Language::Hip].into_iter().find(|&language| {
            self.0.section() == section(language).into()
                && (!VERSIONED || self.integer(LANGUAGE_FIELD) == Some(number(language)))
        })
    }

    pub fn is_kernel(self) -> bool {
        self.size() == 0
    }

    pub fn size(self) -> u64 {
        self.integer(SIZE_FIELD).unwrap_or(0)
    }

    pub fn address(self) -> Value {
        self.field(ADDRESS_FIELD).expect("it comes before the size")
    }

    pub fn symbol(self) -> Option<Name> {
        self.field(NAME_FIELD)?.pointed_text()
    }

    pub fn set_symbol(self, text: Value) {
        let mut fields: Vec<_> = (0..).map_while(|index| self.field(index)).collect();
        fields[NAME_FIELD] = text;
        self.0.rebuild(self.0.module().structure(&fields), 0);
    }

    pub fn remove_all(module: Module, entries: &[Self]) {
        special_arrays::erase(module, &Vec::from_iter(entries.iter().map(|entry| entry.0)));
    }
}
