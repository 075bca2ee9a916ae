//! Telling the GPU runtime about the rows of a unit's table, in either style.

use devshadow_common::diagnostic::Result;
use devshadow_formats::manifest::{Language, Variable};

use super::registrar::{Kernel, Registrar};
use super::rows::RegisteredVariable;
use crate::ir::special_arrays;
use crate::llvm::{Global, Module};
use crate::variables::glue::entries::{self, Subject};
use crate::variables::glue::{Glue, Style};
use crate::variables::shadow::managed::Parts;

pub fn check_managed(glue: &Glue, variable: &Variable) -> Result<()> {
    match glue.style {
        Style::Entries => entries::check_can_register_managed(&variable.name),
        Style::Constructor(_) => Ok(()),
    }
}

pub fn emit(glue: &Glue, table: Global, rows: &[RegisteredVariable], gather: Option<Kernel>) {
    match glue.style {
        Style::Entries => as_entries(table.module(), glue.language, rows, gather),
        Style::Constructor(constructor) => {
            let register = as_function(glue.language, table, rows, gather);
            Glue::on_registration(constructor, glue.language, register);
        }
    }
}

fn as_function(
    language: Language,
    table: Global,
    rows: &[RegisteredVariable],
    gather: Option<Kernel>,
) -> Global {
    let registrar = Registrar::new(table.module(), language, "__devshadow_register");
    registrar.table(table);
    for (parts, variable) in rows.iter().filter_map(|row| row.managed.as_ref()) {
        registrar.managed(parts, variable);
    }
    gather.into_iter().for_each(|kernel| registrar.kernel(kernel));
    registrar.finish()
}

fn as_entries(
    module: Module,
    language: Language,
    rows: &[RegisteredVariable],
    gather: Option<Kernel>,
) {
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
