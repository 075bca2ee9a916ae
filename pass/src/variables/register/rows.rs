//! A unit's table, with a row for each variable that it registers.
//!
//! [`abi::VariableRow`] alone says where each field lies. The rows and the loop that reads them are both made from it.

use std::mem::offset_of;

use devshadow_formats::abi;
use devshadow_formats::manifest::Variable;

use crate::ir::target::Dialect;
use crate::ir::template::Template;
use crate::llvm::{Builder, Global, Module, Value};
use crate::variables::shadow::managed::Parts;

pub struct RegisteredVariable<'a> {
    pub shadow: Value,
    pub symbol: &'a str,
    pub size: u64,
    pub constant: bool,
    /// False where clang registers it, or where it is registered only as managed.
    pub register: bool,
    pub host: Option<Value>,
    pub managed: Option<(Parts, &'a Variable)>,
}

impl<'a> RegisteredVariable<'a> {
    pub fn new(shadow: Value, symbol: &'a str, size: u64) -> Self {
        Self { shadow, symbol, size, constant: false, register: true, host: None, managed: None }
    }
}

/// ```c
/// static const struct VariableRow __devshadow_rows[] = { { &shadow, "symbol", size, constant, host }, … };
/// ```
pub fn table(module: Module, rows: &[RegisteredVariable]) -> Global {
    let names: Vec<u8> = rows.iter().flat_map(|row| row.symbol.bytes().chain([0])).collect();
    let names = module.private_constant("__devshadow_names", module.bytes(&names)).set_alignment(1);
    let mut offset = 0;
    let mut encode = |row: &RegisteredVariable| {
        let symbol = if row.register { module.offset(*names, offset) } else { module.null() };
        offset += row.symbol.len() as u64 + 1;
        let mut fields = [module.null(); size_of::<abi::VariableRow>() / 8];
        fields[offset_of!(abi::VariableRow, shadow) / 8] = row.shadow;
        fields[offset_of!(abi::VariableRow, symbol) / 8] = symbol;
        fields[offset_of!(abi::VariableRow, size) / 8] = module.i64(row.size);
        fields[offset_of!(abi::VariableRow, constant) / 8] = module.i64(row.constant.into());
        fields[offset_of!(abi::VariableRow, host) / 8] = row.host.unwrap_or(module.null());
        module.structure(&fields)
    };
    let rows: Vec<Value> = rows.iter().map(&mut encode).collect();
    module.private_constant("__devshadow_rows", rows[0].ty().constant_array(&rows))
}

/// Emits one loop over the table. A call for each variable would cost the backend a minute for 100,000.
pub fn register_each(body: &Builder, dialect: &Dialect, handle: Value, table: Global) {
    let module = table.module();
    let offsets = [
        ("shadow", offset_of!(abi::VariableRow, shadow)),
        ("symbol", offset_of!(abi::VariableRow, symbol)),
        ("size", offset_of!(abi::VariableRow, size)),
        ("constant", offset_of!(abi::VariableRow, constant)),
        ("next", size_of::<abi::VariableRow>()),
    ]
    .map(|(field, offset)| (field, offset.to_string()));
    let mut blanks: Vec<_> = offsets.iter().map(|(field, offset)| (*field, &**offset)).collect();
    blanks.push(("x", dialect.prefix));
    let each_row = Template(include_str!("register_rows.ll")).instantiate(module, &blanks);
    let end = module.offset(*table, table.size().expect("the table is an array"));
    body.call(each_row, &[handle, *table, end]);
}
