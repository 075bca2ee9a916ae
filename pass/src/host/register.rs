//! Telling the GPU runtime about the rows of a unit's table, in either style.

use devshadow_formats::abi;
use devshadow_formats::manifest::{Language, Variable};

use super::entries::{self, Subject};
use super::glue::{Glue, Style};
use super::managed::Parts;
use crate::diagnostic::Result;
use crate::llvm::{Builder, Global, Linkage, Module, Value};
use crate::special_arrays;
use crate::target::Dialect;
use crate::template::template;

pub struct Row<'a> {
    pub shadow: Value,
    pub symbol: &'a str,
    pub size: u64,
    pub constant: bool,
    /// False where clang registers it, or where it is registered only as managed.
    pub register: bool,
    pub host: Option<Value>,
    pub managed: Option<(Parts, &'a Variable)>,
}

/// A kernel's host handle and its name.
pub type Kernel<'a> = (Value, &'a str);

impl<'a> Row<'a> {
    pub fn new(shadow: Value, symbol: &'a str, size: u64) -> Self {
        Self { shadow, symbol, size, constant: false, register: true, host: None, managed: None }
    }
}

pub fn check_managed(glue: &Glue, variable: &Variable) -> Result<()> {
    match glue.style {
        Style::Entries => entries::check_can_register_managed(&variable.name),
        Style::Constructor(_) => Ok(()),
    }
}

pub fn emit(glue: &Glue, table: Global, rows: &[Row], gather: Option<Kernel>) {
    match glue.style {
        Style::Entries => as_entries(table.module(), glue.language, rows, gather),
        Style::Constructor(constructor) => {
            let register = as_function(glue.language, table, rows, gather);
            Glue::on_registration(constructor, glue.language, register);
        }
    }
}

/// One loop over the table: a call for each variable costs the backend a minute for 100,000.
fn as_function(language: Language, table: Global, rows: &[Row], gather: Option<Kernel>) -> Global {
    let module = table.module();
    let each_row =
        template!("register_rows.ll").instantiate(module, &[("x", Dialect::of(language).prefix)]);
    let function =
        module.add_function("__devshadow_register", module.void().function(&[module.ptr()]));
    let (body, handle) =
        (Builder::starting(function.set_linkage(Linkage::Internal)), function.parameter(0));
    let end = module.offset(*table, (rows.len() * size_of::<abi::Row>()) as u64);
    body.call(each_row, &[handle, *table, end]);

    for (parts, variable) in rows.iter().filter_map(|row| row.managed.as_ref()) {
        let (slot, symbol, size) =
            (*parts.slot, module.c_string(&variable.symbol), module.i64(variable.image_size()));
        if let Some(initial) = parts.initial {
            let once = template!("hip_register_managed.ll").instantiate(module, &[]);
            body.call(
                once,
                &[handle, slot, *initial, symbol, size, module.i32(variable.align.into())],
            );
        } else {
            // The eight parameters of CUDA's header, not the six with which clang declares it.
            let no = module.i32(0);
            body.call_external(
                "__cudaRegisterManagedVar",
                module.void(),
                &[handle, slot, symbol, symbol, no, size, no, no],
            );
        }
    }
    if let Some(kernel) = gather {
        register_kernel(&body, module, language, handle, kernel);
    }
    body.ret(None);
    function
}

pub fn register_kernel(
    body: &Builder,
    module: Module,
    language: Language,
    handle: Value,
    (stub, symbol): Kernel,
) {
    let (symbol, no_thread_limit) = (module.c_string(symbol), module.i32(u32::MAX.into()));
    let arguments =
        [&[handle, stub, symbol, symbol, no_thread_limit][..], &[module.null(); 5]].concat();
    body.call_external(
        &Dialect::of(language).internal("RegisterFunction"),
        module.int(32),
        &arguments,
    );
}

fn as_entries(module: Module, language: Language, rows: &[Row], gather: Option<Kernel>) {
    let add = |address, symbol, subject| entries::add(module, language, address, symbol, &subject);
    let mut added =
        Vec::from_iter(gather.map(|(handle, symbol)| add(handle, symbol, Subject::Kernel)));
    for row in rows {
        let (size, constant) = (row.size, row.constant);
        added.extend(
            row.register.then(|| add(row.shadow, row.symbol, Subject::Variable { size, constant })),
        );
        let Some((Parts { slot, initial }, variable)) = &row.managed else {
            continue;
        };
        // The wrapper calls CUDA's function with HIP's parameters, which puts `data`
        // where CUDA takes the size. CUDA ignores the flags that come out wrong.
        let (address, data) = match initial {
            Some(initial) => (**initial, variable.align.into()),
            None => (module.c_string(row.symbol), size),
        };
        let entry = add(address, row.symbol, Subject::Managed { size, data, slot: **slot });
        if !slot.linkage().is_local() {
            // Several units can define the variable, and HIP would allocate it for each.
            entry.set_name(format!(".offloading.entry.managed.{}", row.symbol));
            entry.share_within_binary();
        }
        added.push(entry);
    }
    special_arrays::keep_alive(module, &added);
}
