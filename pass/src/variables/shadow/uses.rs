//! What host code does with an address, as far as this module shows.

use std::collections::HashSet;

use crate::llvm::{Global, Value};

#[derive(Default)]
pub struct Uses {
    /// Host code reads or writes through it.
    pub is_accessed: bool,
    /// It is given to `cudaMemcpyFromSymbol` or its kin, so the author means a device variable.
    pub reaches_symbol_call: bool,
    /// It goes where it cannot be followed: into memory, or to a function of another file.
    pub escapes: bool,
}

impl Uses {
    pub fn of(address: Value) -> Self {
        let mut uses = Self::default();
        let (mut pending, mut seen) = (vec![address], HashSet::new());
        while let Some(pointer) = pending.pop() {
            for user in pointer.users() {
                let copies = uses.note(pointer, user);
                pending.extend(copies.into_iter().filter(|&copy| seen.insert(copy)));
            }
        }
        uses
    }

    /// Returns the values that hold the address in turn.
    fn note(&mut self, pointer: Value, user: Value) -> Vec<Value> {
        let operands = user.operands();
        match user.opcode() {
            "getelementptr" | "addrspacecast" | "bitcast" | "select" | "phi" => return vec![user],
            "load" => self.is_accessed = true,
            "store" if operands[1] == pointer => self.is_accessed = true,
            "atomicrmw" | "cmpxchg" if operands[0] == pointer => self.is_accessed = true,
            "store" => match loads_of_local(operands[1]) {
                Some(loads) => return loads,
                None => self.escapes = true,
            },
            "call" | "invoke" => return self.note_call(pointer, user, &operands),
            "icmp" => {}
            _ => self.escapes = true,
        }
        Vec::new()
    }

    fn note_call(&mut self, pointer: Value, call: Value, arguments: &[Value]) -> Vec<Value> {
        let callee = call.callee().and_then(Value::as_global).filter(|it| it.is_function());
        let name = callee.map(|callee| callee.name().to_string()).unwrap_or_default();
        match callee {
            _ if is_symbol_function(&name) => self.reaches_symbol_call = true,
            _ if is_memory_function(&name) => self.is_accessed = true,
            Some(callee) if !callee.is_declaration() => {
                let places = (0..).zip(arguments).filter(|&(_, &argument)| argument == pointer);
                let parameters: Option<Vec<_>> =
                    places.map(|(index, _)| parameter(callee, index)).collect();
                self.escapes |= parameters.is_none();
                return parameters.unwrap_or_default();
            }
            _ => self.escapes = true,
        }
        Vec::new()
    }
}

/// Nothing for a variadic argument.
fn parameter(function: Global, index: u32) -> Option<Value> {
    (index < function.parameter_count()).then(|| function.parameter(index))
}

/// Unoptimised code keeps each parameter and local variable in a stack slot.
fn loads_of_local(slot: Value) -> Option<Vec<Value>> {
    let users = (slot.opcode() == "alloca").then(|| slot.users())?;
    let is_plain = |user: &Value| match user.opcode() {
        "load" => true,
        "store" => user.operands()[0] != slot,
        _ => user.callee().is_some_and(|callee| callee.name_starts_with("llvm.lifetime")),
    };
    let loads = users.iter().copied().filter(|user| user.opcode() == "load");
    users.iter().all(is_plain).then(|| loads.collect())
}

fn is_symbol_function(name: &str) -> bool {
    (name.starts_with("cuda") || name.starts_with("hip")) && name.contains("Symbol")
}

fn is_memory_function(name: &str) -> bool {
    const PREFIXES: [&str; 6] =
        ["llvm.mem", "llvm.masked.", "__atomic_", "__asan_mem", "__tsan_", "__msan_mem"];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || ["memcpy", "memmove", "memset", "memcmp", "bcmp"].contains(&name)
}
