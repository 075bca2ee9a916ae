//! Telling a device function which kernel it runs in.
//!
//! Each kernel that may call it starts by noting a value in a table, in the slot of its launch. A
//! slot holds the value, and that mixed with the launch, so a stale or torn slot fits no launch.

use std::collections::HashSet;

use devshadow_formats::manifest::Language;

use crate::ir::target::GLOBAL_SPACE;
use crate::ir::{calls, images};
use crate::llvm::{Builder, Global, Linkage, Module, Value};

const SLOTS: u64 = 512;

#[derive(Clone, Copy)]
pub struct Table(Global);

impl Table {
    /// All units of an image share the table of this name.
    pub fn named(module: Module, name: &str) -> Self {
        let zeros = module.int(64).array(2 * SLOTS).zero();
        let define =
            || module.define_variable(name, zeros, GLOBAL_SPACE).set_linkage(Linkage::WeakOdr);
        Self(module.variable(name).unwrap_or_else(|| define().set_alignment(16)))
    }

    /// As [`super::define`], for a `text` that calls `i64 @{name}.noted()`.
    pub fn define(
        self,
        stem: &str,
        text: &str,
        mut blanks: Vec<(&str, String)>,
        language: Language,
        caller: Global,
    ) -> Global {
        blanks.push(("LAUNCH_SLOTS", SLOTS.to_string()));
        let text = [include_str!("noted.ll"), text].concat();
        let function = super::define(stem, &text, blanks, language, caller);
        super::bind("launches", self.0);
        function
    }

    /// Has each kernel that may reach one of `readers` note its `value`. Erases the table if unused.
    pub fn fill(
        self,
        mut readers: Vec<Global>,
        language: Language,
        is_relocatable: bool,
        mut value: impl FnMut(&Builder, Global) -> Value,
    ) {
        let module = self.0.module();
        readers.extend(match is_relocatable {
            true => calls::open_to_other_units(module),
            false if readers.is_empty() => Vec::new(),
            false => calls::indirect_callers(module),
        });
        let (reaching, mut note) = (calls::with_callers(readers), None);
        let done = self.writers();
        for kernel in images::kernels(module) {
            let is_ours = kernel.name_starts_with("__devshadow_") || done.contains(&kernel);
            if reaching.contains(&kernel) && !kernel.is_declaration() && !is_ours {
                let text = include_str!("note.ll");
                let define =
                    || self.define("__devshadow_note_launch", text, Vec::new(), language, kernel);
                let start = Builder::before(kernel.first_statement());
                start.call(*note.get_or_insert_with(define), &[value(&start, kernel)]).inline();
            }
        }
        note.into_iter().for_each(Global::erase);
        if self.0.live_users().is_empty() {
            self.0.erase();
        }
    }

    /// The kernels that an earlier run on this module has given their note.
    fn writers(self) -> HashSet<Global> {
        let accesses = self.0.users().into_iter().flat_map(Value::users);
        let stores = accesses.filter(|it| it.is_instruction() && it.opcode() == "store");
        stores.map(|it| it.block().function()).collect()
    }
}
