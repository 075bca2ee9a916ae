//! The code that gives an address its offset in its object, and that object's size.
//!
//! A variable's size is known. Any other origin is looked up once, where it is defined, and its bounds
//! follow the pointer through phis and selects.

use std::collections::HashMap;

use devshadow_formats::bounds::IS_VARIABLE;

use super::helpers::Helpers;
use super::origins::{self, Origins};
use crate::ir::target::{GENERIC_SPACE, GLOBAL_SPACE, SHARED_SPACE};
use crate::llvm::{Builder, Global, Module, Value};

/// An address in its object.
pub struct Located {
    /// These two have 32 bits for the kinds of memory whose addresses do.
    pub offset: Value,
    pub size: Value,
    /// A finding's first operand and its last two.
    pub address: Value,
    pub object: [Value; 2],
    /// Nothing if it takes a look-up to tell.
    pub variable: Option<Value>,
}

/// An object's start and size, and a finding's last two operands.
type Bounds = [Value; 4];

pub struct Locator<'a> {
    function: Global,
    module: Module,
    helpers: &'a mut Helpers,
    origins: Origins,
    /// The last two of the bounds of each parameter for which the callers pass them.
    given: HashMap<Value, [Value; 2]>,
    bounds: HashMap<Value, Bounds>,
    /// The phis whose bounds lack their incoming values.
    unfilled: Vec<Value>,
    /// Each root's address, and its offset in its object.
    roots: HashMap<Value, [Value; 2]>,
    sizes: HashMap<Value, Option<Value>>,
    /// Code about a value goes before one instruction, and so stays in order. `None` is the entry's.
    places: HashMap<Option<Value>, Value>,
}

impl<'a> Locator<'a> {
    pub fn new(
        function: Global,
        given: HashMap<Value, [Value; 2]>,
        helpers: &'a mut Helpers,
    ) -> Self {
        let (origins, bounds, unfilled, roots, sizes, places) = Default::default();
        Self {
            function,
            module: function.module(),
            helpers,
            origins,
            given,
            bounds,
            unfilled,
            roots,
            sizes,
            places,
        }
    }

    /// A builder whose code runs once for each definition of `value`.
    pub fn after(&mut self, value: Value) -> Builder {
        let key = value.is_instruction().then_some(value);
        Builder::before(
            *self.places.entry(key).or_insert_with(|| self.function.after_definition(value)),
        )
    }

    pub fn only_origin(&mut self, pointer: Value) -> Option<Value> {
        self.origins.only(origins::split(pointer).0)
    }

    /// What a callee needs in order to find the same bounds.
    pub fn object(&mut self, pointer: Value) -> [Value; 2] {
        let [_, _, object @ ..] = self.filled_bounds(origins::split(pointer).0);
        object
    }

    /// Computes it before `place`. Nothing if the object can never be known.
    pub fn locate(&mut self, pointer: Value, place: Value) -> Option<Located> {
        let (module, (root, steps)) = (self.module, origins::split(pointer));
        let origin = self.origins.only(root);
        let variable = origin.and_then(|it| Some((it, self.size(it)?)));
        if variable.is_none() && origin.is_some_and(|it| !can_be_looked_up(it)) {
            return None;
        }
        let bounds = variable.is_none().then(|| self.filled_bounds(root));
        let is_wide = variable.is_none_or(|(it, _)| it.pointer_space() == Some(GLOBAL_SPACE));
        let (ty, word) = (module.int(if is_wide { 64 } else { 32 }), module.int(64));
        if !self.roots.contains_key(&root) {
            let at = self.after(root);
            let start = match (variable, bounds) {
                // Taking the address of a parameter would have it copied to the stack.
                (Some((variable, _)), _) if variable == root => [module.i64(0); 2],
                (Some((variable, _)), _) => {
                    [root, at.cast_pointer(variable, root.ty())].map(|it| at.address_as_number(it))
                }
                (None, bounds) => [generic_address(&at, root), bounds?[0]],
            };
            self.roots.insert(root, [start[0], at.resize(at.subtract(start[0], start[1]), ty)]);
        }
        let ([root_address, root_offset], at) = (self.roots[&root], Builder::before(place));
        let steps = steps.iter().rev().map(|it| at.resize_signed(it.step_offset(place), ty));
        let distance = steps.reduce(|sum, it| at.add(sum, it)).unwrap_or(ty.zero());
        let offset = if root_offset.is_zero() { distance } else { at.add(root_offset, distance) };
        Some(match (variable, bounds) {
            (Some((variable, size)), _) => Located {
                offset,
                size: at.resize(size, ty),
                address: at.resize_signed(offset, word),
                object: [word.zero(), at.or(size, module.i64(IS_VARIABLE))],
                variable: Some(variable),
            },
            (None, bounds) => {
                let [_, size, object @ ..] = bounds?;
                Located {
                    offset,
                    size,
                    address: at.add(root_address, distance),
                    object,
                    variable: None,
                }
            }
        })
    }

    /// Nothing unless `origin` is a variable whose size this unit knows.
    fn size(&mut self, origin: Value) -> Option<Value> {
        if let Some(&known) = self.sizes.get(&origin) {
            return known;
        }
        let size = match origin.as_global().filter(|it| it.is_variable()) {
            Some(array) if array.is_declaration() && array.address_space() == SHARED_SPACE => {
                let at = self.after(origin);
                Some(at.resize(self.helpers.dynamic_shared_size(&at, array), self.module.int(64)))
            }
            // `extern T a[]` has no size.
            Some(variable) => variable.size().filter(|&it| it != 0).map(|it| self.module.i64(it)),
            None => origin.local_size(self.module).map(|it| self.module.i64(it)),
        };
        *self.sizes.entry(origin).or_insert(size)
    }

    fn filled_bounds(&mut self, root: Value) -> Bounds {
        let bounds = self.bounds(root);
        while let Some(phi) = self.unfilled.pop() {
            for (index, parent) in origins::parents(phi).into_iter().enumerate() {
                let from = phi.incoming_block(index).expect("it is a phi");
                for (own, incoming) in self.bounds[&phi].into_iter().zip(self.bounds(parent)) {
                    own.add_incoming(incoming, from);
                }
            }
        }
        bounds
    }

    fn bounds(&mut self, root: Value) -> Bounds {
        let (origin, word) = (self.origins.only(root), self.module.int(64));
        let key = origin.map_or(root, origins::key);
        if let Some(&known) = self.bounds.get(&key) {
            return known;
        }
        let bounds = match (origin, root.opcode()) {
            (Some(origin), _) => self.of_origin(origin),
            (None, "phi") => {
                self.unfilled.push(root);
                [(); 4].map(|()| Builder::before(root).phi(word))
            }
            (None, "select") => {
                let parents = origins::parents(root);
                let [then, otherwise] = [0, 1].map(|side| self.bounds(parents[side]));
                let at = Builder::before(root);
                [0, 1, 2, 3].map(|it| match then[it] == otherwise[it] {
                    true => then[it],
                    false => at.select(root.operands()[0], then[it], otherwise[it]),
                })
            }
            (None, _) => self.bounds(origins::parents(root)[0]),
        };
        *self.bounds.entry(key).or_insert(bounds)
    }

    fn of_origin(&mut self, origin: Value) -> Bounds {
        let (module, size, key) = (self.module, self.size(origin), origins::key(origin));
        let (at, zero) = (self.after(key), module.i64(0));
        if let Some(&[address, variable]) = self.given.get(&origin) {
            let [start, size] = self.helpers.look_up(&at, self.function, address);
            let (is_variable, own_size) =
                (at.is_nonzero(variable), at.and(variable, module.i64(!IS_VARIABLE)));
            let either = |own, found| at.select(is_variable, own, found);
            return [either(address, start), either(own_size, size), address, variable];
        }
        let address = if key == origin { generic_address(&at, origin) } else { key };
        if size.is_none() && !can_be_looked_up(origin) {
            return [zero, module.i64(u64::MAX), at.freeze(address), zero];
        }
        if let Some(size) = size {
            return [address, size, address, at.or(size, module.i64(IS_VARIABLE))];
        }
        // A pointer that is never used may be poison.
        let address = at.freeze(address);
        let [start, size] = self.helpers.look_up(&at, self.function, address);
        [start, size, address, zero]
    }
}

fn can_be_looked_up(origin: Value) -> bool {
    matches!(origin.pointer_space(), Some(GENERIC_SPACE | GLOBAL_SPACE))
        && origin.as_global().is_none()
        && !origin.is_undef()
        && origin.opcode() != "alloca"
}

fn generic_address(at: &Builder, pointer: Value) -> Value {
    at.address_as_number(at.cast_pointer(pointer, at.module().ptr()))
}
