//! Which pointer each address is derived from.
//!
//! An *origin* is a pointer that is derived from no other: a variable, a parameter, or a pointer that
//! is loaded or returned.

use std::collections::HashMap;

use crate::ir::target::SHARED_SPACE;
use crate::llvm::Value;

/// How many steps of integer arithmetic are followed.
const DEEPEST: u32 = 8;

/// A pointer less its steps and casts, and those steps.
pub fn split(mut pointer: Value) -> (Value, Vec<Value>) {
    let mut steps = Vec::new();
    while ["getelementptr", "addrspacecast", "bitcast"].contains(&pointer.opcode()) {
        steps.extend((pointer.opcode() == "getelementptr").then_some(pointer));
        pointer = pointer.operands()[0];
    }
    (pointer, steps)
}

/// The pointers that `root` may be derived from, in the order of its operands. None for an origin.
pub fn parents(root: Value) -> Vec<Value> {
    let operands = root.operands();
    let direct = match root.opcode() {
        "phi" => operands,
        "select" => operands[1..].into(),
        "freeze" => operands,
        "call" if root.callee().is_some_and(|it| it.name_starts_with("llvm.ptrmask")) => {
            operands[..1].into()
        }
        "inttoptr" => {
            Vec::from_iter(pointer_in(operands[0], root.pointer_space() == Some(SHARED_SPACE), 0))
        }
        _ => Vec::new(),
    };
    direct.into_iter().map(|it| split(it).0).collect()
}

/// The one pointer that a number is at an offset from. Only an address in shared memory fits 32 bits.
fn pointer_in(number: Value, is_shared: bool, depth: u32) -> Option<Value> {
    let follow = |it| (depth < DEEPEST).then(|| pointer_in(it, is_shared, depth + 1)).flatten();
    match (number.opcode(), &number.operands()[..]) {
        ("ptrtoint", &[pointer]) if is_shared || number.ty().bits() == 64 => Some(pointer),
        ("trunc" | "zext", &[other]) if is_shared => follow(other),
        ("add", &[left, right]) => follow(left).xor(follow(right)),
        ("sub", &[left, right]) => follow(left).filter(|_| follow(right).is_none()),
        ("and", &[left, mask]) if mask.as_signed().is_some_and(|it| it < 0) => follow(left),
        ("or", &[left, bits]) if bits.as_integer().is_some() => follow(left),
        _ => None,
    }
}

/// What to look an origin up by. For an address that was passed as a number, that is without its index.
pub fn key(origin: Value) -> Value {
    if origin.opcode() != "inttoptr" || origin.operands()[0].ty().bits() != 64 {
        return origin;
    }
    let is_index = |it: Value| {
        it.as_integer().is_some() || ["shl", "mul", "sext", "zext"].contains(&it.opcode())
    };
    let mut number = origin.operands()[0];
    while let ("add", &[left, right]) = (number.opcode(), &number.operands()[..])
        && is_index(left) != is_index(right)
    {
        number = if is_index(left) { right } else { left };
    }
    number
}

#[derive(Default)]
pub struct Origins {
    /// Nothing for a pointer that has several.
    known: HashMap<Value, Option<Value>>,
}

impl Origins {
    /// The origin of `root`, unless that depends on the path that leads to it.
    pub fn only(&mut self, root: Value) -> Option<Value> {
        let (mut pending, mut children) = (vec![root], HashMap::from([(root, Vec::new())]));
        let mut news = Vec::new();
        while let Some(pointer) = pending.pop() {
            if let Some(origin) = self.known.remove(&pointer) {
                news.push((pointer, origin));
                continue;
            }
            let parents = parents(pointer);
            news.extend(parents.is_empty().then_some((pointer, Some(pointer))));
            for parent in parents {
                pending.extend((!children.contains_key(&parent)).then_some(parent));
                children.entry(parent).or_default().push(pointer);
            }
        }
        // Each pointer changes at most twice: to one origin, and to several.
        while let Some((pointer, origin)) = news.pop() {
            let before = self.known.get(&pointer).copied();
            let after = origin.filter(|_| before.is_none_or(|it| it == origin));
            if before != Some(after) {
                self.known.insert(pointer, after);
                news.extend(children[&pointer].iter().map(|&child| (child, after)));
            }
        }
        self.known[&root]
    }
}
