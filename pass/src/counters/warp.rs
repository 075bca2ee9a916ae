//! Adding what a warp's active threads have counted to memory, with one atomic instruction.
//!
//! This is PTX rather than IR so that it adds no branches for the optimiser to
//! work around. It asks which threads are active, so it is right under any divergence.

use devshadow_formats::manifest::Language;

use super::account::{Account, Packing};
use crate::ir::target::GLOBAL_SPACE;
use crate::llvm::{Builder, Global, Linkage, Module, Value};

/// Where an account's fields go.
pub enum Destination {
    Row(Row),
    /// The constant address of each field's `i64`.
    Places(Vec<Value>),
}

/// An `i64` for each field, side by side, in several copies so that warps do not queue.
#[derive(Clone, Copy)]
pub struct Row {
    pub first: Value,
    /// A power of two.
    pub copies: u32,
    /// In bytes, from one copy to the next.
    pub stride: u64,
}

/// `mask` holds the active threads, and `below` those before this one.
const START: &str = ".reg .b32 mask, below, sum, part; .reg .b64 to, wide, high; .reg .pred first, more;
activemask.b32 mask; mov.u32 below, %lanemask_lt; and.b32 below, below, mask; setp.eq.u32 first, below, 0;";

const ADD_CONSTANT: &str = "popc.b32 sum, mask; mul.wide.u32 wide, sum, $1;
@first red.global.add.u64 [to], wide;";

const ADD_SMALL: &str = "redux.sync.add.u32 sum, $1, mask; cvt.u64.u32 wide, sum;
setp.ne.and.u32 first, sum, 0, first; @first red.global.add.u64 [to], wide;";

/// The low 27 bits of 32 threads fit in one reduction. A thread that has more adds the rest itself.
const ADD_WIDE: &str = "cvt.u32.u64 sum, $1; and.b32 sum, sum, 0x7ffffff; redux.sync.add.u32 sum, sum, mask;
cvt.u64.u32 wide, sum; setp.ne.and.u32 first, sum, 0, first; @first red.global.add.u64 [to], wide;
and.b64 high, $1, 0xfffffffff8000000; setp.ne.u64 more, high, 0; @more red.global.add.u64 [$0], high;";

pub struct Warp {
    module: Module,
    method: Method,
}

#[derive(PartialEq)]
enum Method {
    /// `redux.sync`, from sm_80 on.
    Reduce,
    /// A full warp sums in five exchanges; in a partial one each thread adds for itself.
    Shuffle,
    /// AMDGPU's backend combines a wavefront's adds to one address by itself.
    Backend,
}

impl Destination {
    fn of_field(&self, module: Module, field: usize) -> Row {
        match self {
            Self::Row(row) => Row { first: module.offset(row.first, 8 * field as u64), ..*row },
            Self::Places(places) => Row { first: places[field], copies: 1, stride: 0 },
        }
    }
}

impl Warp {
    pub fn of(function: Global, language: Language) -> Self {
        let cpu = function.string_attribute("target-cpu").unwrap_or_default().to_string();
        let sm =
            cpu.trim_matches(|character: char| !character.is_ascii_digit()).parse().unwrap_or(0);
        let method = match language {
            Language::Cuda if sm >= 80 => Method::Reduce,
            Language::Cuda => Method::Shuffle,
            Language::Hip => Method::Backend,
        };
        Self { module: function.module(), method }
    }

    pub fn write_out(&self, at: &Builder, account: &Account, words: &[Value], to: &Destination) {
        let (module, packing) = (self.module, account.packing);
        let bits = |word, shift: u32, mask: u64| {
            at.and(at.shift_right(word, module.i32(shift.into())), module.i32(mask))
        };
        if account.fields.len() == 1 {
            let is_small = matches!(packing, Packing::Roomy(_));
            let value = if is_small { words[0] } else { at.resize(words[0], module.int(64)) };
            return self.add_one(at, to.of_field(module, 0), value);
        }
        let (width, spread) = (packing.width(), packing.spread() as u32);
        if self.method == Method::Backend {
            for field in 0..account.fields.len() {
                let (word, shift) = account.place(field);
                self.add_one(at, to.of_field(module, field), bits(words[word], shift, ones(width)));
            }
            return;
        }
        let every_other = (0..16 / width).map(|pair| ones(width) << (2 * pair * width)).sum();
        let spread_out = |&word| match spread {
            1 => vec![word],
            _ => vec![bits(word, 0, every_other), bits(word, width, every_other)],
        };
        let values: Vec<_> = words.iter().flat_map(spread_out).collect();
        self.add_many(at, to, &values, account.fields.len(), spread * width);
    }

    /// `value` is an `i32` whose sum over the warp fits in 32 bits, or any `i64`.
    fn add_one(&self, at: &Builder, to: Row, value: Value) {
        let module = self.module;
        let is_small = value.ty() == module.int(32);
        let wide = || at.resize(value, module.int(64));
        let (body, value) = match self.method {
            Method::Backend => return at.atomic_add(self.copy_for_workgroup(at, to), wide()),
            _ if is_small && value.as_integer().is_some() => (ADD_CONSTANT.into(), value),
            Method::Reduce => (if is_small { ADD_SMALL } else { ADD_WIDE }.into(), value),
            Method::Shuffle => (add_one_by_shuffles(), wide()),
        };
        // Where it can tell that all threads have one address, `ptxas` adds a second reduction of
        // its own. Mixing in `below`, which is zero in the thread that adds, keeps that from it.
        let hide = if body.contains("shfl") { "" } else { "mad.wide.u32 to, below, 8, to;" };
        self.assemble(at, &format!("{} {hide}\n{body}", choose_copy(to)), to.first, &[value]);
    }

    /// Field `i` is in value `i % values`, at bit `i / values * width`. The warp sums each value,
    /// and then its threads take a field each, so that neighbours share a trip to memory.
    fn add_many(
        &self,
        at: &Builder,
        to: &Destination,
        values: &[Value],
        fields: usize,
        width: u32,
    ) {
        let count = values.len();
        let each =
            |from, line: &dyn Fn(usize) -> String| (from..count).map(line).collect::<String>();
        let sums = match self.method {
            Method::Reduce => {
                each(0, &|it| format!("redux.sync.add.u32 sum{it}, ${}, mask;\n", it + 1))
            }
            _ => {
                let exchange = |it| {
                    format!(
                        "shfl.sync.bfly.b32 part, sum{it}, distance, 31, -1; add.u32 sum{it}, sum{it}, part;\n"
                    )
                };
                format!(
                    "{}{}@!more mov.u32 below, 0; @!more mov.u32 mask, 1;\n",
                    each(0, &|it| format!("mov.b32 sum{it}, ${};\n", it + 1)),
                    for_each_distance(&each(0, &exchange))
                )
            }
        };
        let pick =
            each(1, &|it| format!("setp.eq.u32 more, part, {it}; @more mov.b32 sum, sum{it};\n"));
        let (kind, base, start, address) = match to {
            Destination::Row(row) => ("row", row.first, choose_copy(*row), ""),
            Destination::Places(places) => (
                "table",
                self.table_of(places),
                "mov.u64 to, $0;".into(),
                "@more ld.global.nc.u64 high, [high];",
            ),
        };
        // `ptxas` does not turn a division by a constant into a product.
        let reciprocal = 65536_usize.div_ceil(count);
        let round_number = match count.is_power_of_two() {
            true => format!("shr.u32 shift, field, {};", count.ilog2()),
            false => format!("mul.lo.u32 shift, field, {reciprocal}; shr.u32 shift, shift, 16;"),
        };
        let field_bits = ones(width);
        let body = format!(
            "// {fields} fields of {width} bits, to a {kind}
.reg .b32 sum<{count}>, field, done, shift;
{sums}{start}
popc.b32 below, below; popc.b32 mask, mask; mov.u32 done, 0;
round: .pragma \"nounroll\";
add.u32 field, done, below; {round_number}
mad.lo.s32 part, shift, -{count}, field; mov.b32 sum, sum0;
{pick}mul.lo.u32 shift, shift, {width}; shr.u32 sum, sum, shift; and.b32 sum, sum, {field_bits};
setp.ne.u32 more, sum, 0; mad.wide.u32 high, field, 8, to; cvt.u64.u32 wide, sum; {address}
@more red.global.add.u64 [high], wide;
add.u32 done, done, mask; setp.lt.u32 more, done, {fields}; @more bra round;"
        );
        self.assemble(at, &body, base, values);
    }

    fn table_of(&self, places: &[Value]) -> Value {
        let pointer = self.module.ptr_in(GLOBAL_SPACE);
        let places: Vec<_> = places.iter().map(|place| place.cast_to(pointer)).collect();
        let table = pointer.constant_array(&places);
        let table = self.module.define_variable("__devshadow_places", table, GLOBAL_SPACE);
        *table.set_linkage(Linkage::Internal).set_constant(true)
    }

    fn assemble(&self, at: &Builder, body: &str, address: Value, values: &[Value]) {
        let address = at.cast_pointer(address, self.module.ptr_in(GLOBAL_SPACE));
        let constraint = |it: &Value| if it.ty() == self.module.int(32) { ",r" } else { ",l" };
        let constraints: String = ["l"].into_iter().chain(values.iter().map(constraint)).collect();
        at.assembly(
            &format!("{{ {START}\n{body} }}"),
            &constraints,
            &[&[address], values].concat(),
        );
    }

    fn copy_for_workgroup(&self, at: &Builder, row: Row) -> Value {
        let module = self.module;
        let first = at.cast_pointer(row.first, module.ptr_in(GLOBAL_SPACE));
        if row.copies == 1 {
            return first;
        }
        let workgroup = at.call_external("llvm.amdgcn.workgroup.id.x", module.int(32), &[]);
        let copy = at.and(workgroup, module.i32(u64::from(row.copies) - 1));
        at.index(module.int(8).array(row.stride), first, at.resize(copy, module.int(64)))
    }
}

fn ones(bits: u32) -> u64 {
    (1 << bits) - 1
}

/// Sets `to`. Doing it each time frees two registers in between.
fn choose_copy(Row { copies, stride, .. }: Row) -> String {
    match copies - 1 {
        0 => "mov.u64 to, $0;".into(),
        last => format!(
            "mov.u32 part, %smid; and.b32 part, part, {last}; mad.wide.u32 to, part, {stride}, $0;"
        ),
    }
}

/// Runs `exchange` for the distances from 16 down to 1 if the warp is full, which `more` then says.
/// Unrolled, this would take `ptxas` several times as long.
fn for_each_distance(exchange: &str) -> String {
    format!(
        ".reg .b32 distance; .reg .pred again; mov.u32 distance, 16;
setp.eq.u32 more, mask, -1; @!more bra summed;
exchange: .pragma \"nounroll\";
{exchange}shr.u32 distance, distance, 1; setp.ne.u32 again, distance, 0; @again bra exchange;
summed:\n"
    )
}

fn add_one_by_shuffles() -> String {
    const EXCHANGE: &str = "mov.b64 {below, sum}, wide; shfl.sync.bfly.b32 below, below, distance, 31, -1;
shfl.sync.bfly.b32 sum, sum, distance, 31, -1; mov.b64 high, {below, sum}; add.u64 wide, wide, high;\n";
    format!(
        "mov.b64 wide, $1; {}setp.ne.or.u32 first, mask, -1, first;
setp.ne.and.u64 first, wide, 0, first; @first red.global.add.u64 [to], wide;",
        for_each_distance(EXCHANGE)
    )
}
