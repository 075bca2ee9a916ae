//! What each instruction reads and writes.

use super::ptx::{self, Length};
use crate::device::counters::is_own_assembly;
use crate::ir::target::{GENERIC_SPACE, SHARED_SPACE};
use crate::llvm::{Builder, Global, Module, Shape, Value};

#[derive(Clone, Copy)]
pub struct Access {
    pub instruction: Value,
    pub verb: &'static str,
    pub pointer: Value,
    /// An integer, which may be zero unless it is a constant.
    pub length: Value,
    pub alignment: u64,
    /// It happens only if this holds.
    pub guard: Option<Value>,
}

/// In the order of the code. Also returns the instructions whose accesses are not understood.
pub fn of(function: Global) -> (Vec<Access>, Vec<Value>) {
    let (module, mut all, mut left) = (function.module(), Vec::new(), Vec::new());
    for instruction in Vec::from_iter(function.instructions()) {
        let (found, has_more) = match instruction.assembly_text() {
            Some(text) => in_assembly(instruction, &String::from_utf8_lossy(&text)),
            None => match of_instruction(module, instruction) {
                Some(found) => (found, false),
                None => (Vec::new(), true),
            },
        };
        all.extend(found.into_iter().filter(|it| !it.length.is_zero()));
        left.extend(has_more.then_some(instruction));
    }
    (all, left)
}

fn of_instruction(module: Module, instruction: Value) -> Option<Vec<Access>> {
    let operands = instruction.operands();
    let access = |verb, index: usize, length| {
        let (pointer, alignment) = (operands[index], instruction.access_alignment(index));
        Access { instruction, verb, pointer, length, alignment, guard: None }
    };
    // A copy whose length varies is made byte by byte, whatever its pointers promise.
    let copy = |verb, index| match operands[2].as_integer() {
        Some(_) => access(verb, index, operands[2]),
        None => Access { alignment: 1, ..access(verb, index, operands[2]) },
    };
    let size = |value: Value| module.i64(module.store_size(value.ty()));
    let aligned = |verb, index, length: Value| Access {
        alignment: length.as_integer().unwrap_or(1),
        ..access(verb, index, length)
    };
    let callee = instruction.callee().filter(|it| it.name_starts_with("llvm."));
    let name = callee.map(|it| it.name().to_string()).unwrap_or_default();
    let is_pointer = |it: &Value| it.pointer_space().is_some();
    Some(match (instruction.opcode(), &Vec::from_iter(name.split('.').skip(1))[..]) {
        ("load", _) => vec![access("read", 0, size(instruction))],
        ("store", _) => vec![access("write", 1, size(operands[0]))],
        ("atomicrmw" | "cmpxchg", _) => vec![access("atomic update", 0, size(operands[1]))],
        (_, ["memcpy" | "memmove", ..]) => {
            vec![copy("read", 1), copy("write", 0)]
        }
        (_, ["memset", ..]) => vec![copy("write", 0)],
        (_, ["nvvm", "ldg" | "ldu", ..]) => vec![aligned("read", 0, size(instruction))],
        (_, ["nvvm", "atomic", ..]) => vec![aligned("atomic update", 0, size(instruction))],
        (_, ["nvvm", "cp", "async", "ca" | "cg", "shared", "global", bytes, rest @ ..]) => {
            let written = aligned("write", 0, module.i64(bytes.parse().ok()?));
            let length = if rest.first() == Some(&"s") { operands[2] } else { written.length };
            vec![written, Access { verb: "read", pointer: operands[1], length, ..written }]
        }
        (_, [] | ["stacksave" | "stackrestore" | "prefetch", ..]) => Vec::new(),
        _ if instruction.touches_memory()
            && operands[..operands.len() - 1].iter().any(is_pointer) =>
        {
            return None;
        }
        _ => Vec::new(),
    })
}

fn in_assembly(instruction: Value, text: &str) -> (Vec<Access>, bool) {
    if is_own_assembly(text) {
        return (Vec::new(), false);
    }
    let (at, operands) = (Builder::before(instruction), instruction.operands());
    let (module, (references, has_more)) = (at.module(), ptx::references(text));
    let outputs = match instruction.ty().shape() {
        Shape::Struct(members) => members.len(),
        _ => usize::from(instruction.ty() != module.void()),
    };
    let input =
        |number: usize| operands[..operands.len() - 1].get(number.checked_sub(outputs)?).copied();
    let integer = |number| input(number).filter(|it| it.ty().bits() != 0);
    let access = |it: &ptx::Reference| {
        let given = input(it.operand)?;
        let base = match (given.pointer_space(), it.is_shared) {
            (Some(_), false) | (Some(SHARED_SPACE), true) => given,
            (Some(_), true) => return None,
            (None, true) => as_pointer(&at, integer(it.operand)?, SHARED_SPACE),
            (None, false) => as_pointer(&at, integer(it.operand)?, GENERIC_SPACE),
        };
        let guard = match it.guard {
            Some(guard) => {
                let is_nonzero = at.is_nonzero(integer(guard.operand)?);
                Some(if guard.is_nonzero { is_nonzero } else { at.not(is_nonzero) })
            }
            None => None,
        };
        let length = match it.length {
            Length::Bytes(bytes) => module.i64(bytes),
            Length::Operand(number) => integer(number)?,
        };
        let pointer = at.index(module.int(8), base, module.i64(it.displacement as u64));
        Some(Access { instruction, verb: it.verb, pointer, length, alignment: it.alignment, guard })
    };
    let found = Vec::from_iter(references.iter().filter_map(access));
    let has_more = has_more || found.len() < references.len();
    (found, has_more)
}

/// Where the number was made from a pointer, this is a step from that one, so that its distance
/// from other such addresses can be known.
fn as_pointer(at: &Builder, number: Value, space: u32) -> Value {
    let source = |mut number: Value| {
        while space == SHARED_SPACE && ["trunc", "zext"].contains(&number.opcode()) {
            number = number.operands()[0];
        }
        let pointer = (number.opcode() == "ptrtoint").then(|| number.operands()[0])?;
        let is_cast = pointer.opcode() == "addrspacecast";
        (pointer.pointer_space() == Some(space))
            .then(|| if is_cast { pointer.operands()[0] } else { pointer })
    };
    let stepped = || match (number.opcode(), &number.operands()[..]) {
        ("add", &[base, step]) if step.as_integer().is_some() => {
            Some(at.index(at.module().int(8), as_pointer(at, base, space), step))
        }
        _ => None,
    };
    source(number).or_else(stepped).unwrap_or_else(|| at.number_as_address(number, space))
}
