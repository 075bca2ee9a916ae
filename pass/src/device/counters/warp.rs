//! Adding what a warp's active threads have counted to memory, with one atomic instruction.
//!
//! This is PTX rather than IR so that it adds no branches for the optimiser to
//! work around. It asks which threads are active, so it is right under any divergence.

use devshadow_formats::manifest::Language;

use super::promoted::{Packing, Promoted};
use crate::ir::target::{GLOBAL_SPACE, sm_number};
use crate::ir::warp_sync;
use crate::llvm::{Builder, Global, Linkage, Module, Value};

/// Where a set's fields go.
pub enum Destination {
    SlotRow(SlotRow),
    /// The constant address of each field's `i64`.
    Places(Vec<Value>),
}

/// An `i64` for each field, side by side, in several copies so that warps do not queue.
#[derive(Clone, Copy)]
pub struct SlotRow {
    pub first: Value,
    /// A power of two.
    pub copies: u32,
    /// In bytes, from one copy to the next.
    pub stride: u64,
    pub spread: Spread,
}

/// What picks a warp's copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    /// Its multiprocessor, where the GPU tells that. Fewer warps then meet at one copy.
    Multiprocessor,
    /// The `x` of its block's index, so that it is known which threads write to a copy.
    Block,
}

/// Ends each piece of assembly in `fold.ll`.
const OWN: &str = "// devshadow";

/// `mask` holds the active threads, and `below` those before this one.
const START: &str = ".reg .b32 mask, below, sum, part; .reg .b64 to, wide, high; .reg .pred first, more;
activemask.b32 mask; mov.u32 below, %lanemask_lt; and.b32 below, below, mask; setp.eq.u32 first, below, 0;";

// Each of these leaves in `wide` what is to be added, and sets `first` in the threads that add it.

const SUM_CONSTANT: &str = "popc.b32 sum, mask; mul.wide.u32 wide, sum, $1;";

const SUM_SMALL: &str = "redux.sync.add.u32 sum, $1, mask; cvt.u64.u32 wide, sum;
setp.ne.and.u32 first, sum, 0, first;";

/// The low 27 bits of 32 threads fit in one reduction. A thread that has more adds the rest itself.
const SUM_WIDE: &str = "cvt.u32.u64 sum, $1; and.b32 sum, sum, 0x7ffffff; redux.sync.add.u32 sum, sum, mask;
cvt.u64.u32 wide, sum; setp.ne.and.u32 first, sum, 0, first;
and.b64 high, $1, 0xfffffffff8000000; setp.ne.u64 more, high, 0; @more red.global.add.u64 [$0], high;";

pub struct Warp {
    module: Module,
    language: Language,
    method: Method,
}

enum Method {
    /// `redux.sync`, from sm_80 on.
    Reduce,
    /// A full warp sums in five exchanges; in a partial one each thread adds for itself.
    Shuffle,
    /// Each thread adds for itself. AMDGPU's backend combines a wavefront's adds to one address.
    Backend,
}

impl Destination {
    fn of_field(&self, module: Module, field: usize) -> SlotRow {
        match self {
            Self::SlotRow(row) => {
                SlotRow { first: module.offset(row.first, 8 * field as u64), ..*row }
            }
            Self::Places(places) => {
                SlotRow { first: places[field], copies: 1, stride: 0, spread: Spread::Block }
            }
        }
    }
}

impl Warp {
    pub fn of(function: Global, language: Language) -> Self {
        let method = match language {
            Language::Cuda if warp_sync::is_barred(function) => Method::Backend,
            Language::Cuda if sm_number(function) >= 80 => Method::Reduce,
            Language::Cuda => Method::Shuffle,
            Language::Hip => Method::Backend,
        };
        Self { module: function.module(), language, method }
    }

    pub fn write_out(&self, at: &Builder, set: &Promoted, words: &[Value], to: &Destination) {
        let (module, packing) = (self.module, set.packing);
        let bits = |word, shift: u32, mask: u64| {
            at.and(at.shift_right(word, module.i32(shift.into())), module.i32(mask))
        };
        if set.fields.len() == 1 {
            let is_small = matches!(packing, Packing::Roomy(_));
            let value = if is_small { words[0] } else { at.resize(words[0], module.int(64)) };
            return self.add_one(at, to.of_field(module, 0), value);
        }
        let (width, spread) = (packing.width(), packing.spread() as u32);
        if matches!(self.method, Method::Backend) {
            for field in 0..set.fields.len() {
                let (word, shift) = set.place(field);
                let count = bits(words[word], shift, ones(width));
                self.add_one(at, to.of_field(module, field), count);
            }
            return;
        }
        let every_other = (0..16 / width).map(|pair| ones(width) << (2 * pair * width)).sum();
        let spread_out = |&word| match spread {
            1 => vec![word],
            _ => vec![bits(word, 0, every_other), bits(word, width, every_other)],
        };
        let values: Vec<_> = words.iter().flat_map(spread_out).collect();
        self.add_many(at, to, &values, set.fields.len(), spread * width);
    }

    /// `value` is an `i32` whose sum over the warp fits in 32 bits, or any `i64`.
    fn add_one(&self, at: &Builder, to: SlotRow, value: Value) {
        let module = self.module;
        let is_small = value.ty() == module.int(32);
        let wide = || at.resize(value, module.int(64));
        let (body, value) = match self.method {
            Method::Backend => return at.atomic_add(self.copy(at, to), wide()),
            _ if is_small && value.as_integer().is_some() => (SUM_CONSTANT.into(), value),
            Method::Reduce => (if is_small { SUM_SMALL } else { SUM_WIDE }.into(), value),
            Method::Shuffle => (sum_by_shuffles(), wide()),
        };
        // Where it can tell that all threads have one address, `ptxas` adds a second reduction of
        // its own. Mixing in `below`, which is zero in the thread that adds, keeps that from it.
        let zero = if body.contains("shfl") { "0" } else { "below" };
        let (start, add) = (choose_copy(to), "@first red.global.add.u64 [to], wide;");
        let text = format!("{start} mad.wide.u32 to, {zero}, 8, to;\n{body}\n{add}");
        self.assemble(at, &text, to.first, &[value]);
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
            Destination::SlotRow(row) => ("row", row.first, choose_copy(*row), ""),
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

    fn assemble(&self, at: &Builder, body: &str, to: Value, values: &[Value]) {
        let operands = [&[at.cast_pointer(to, self.module.ptr_in(GLOBAL_SPACE))], values].concat();
        let constraint = |it: &Value| if it.ty() == self.module.int(32) { "r" } else { "l" };
        let constraints = Vec::from_iter(operands.iter().map(constraint)).join(",");
        at.assembly(&format!("{{ {START}\n{body} }}"), &constraints, &operands);
    }

    fn copy(&self, at: &Builder, row: SlotRow) -> Value {
        let module = self.module;
        let first = at.cast_pointer(row.first, module.ptr_in(GLOBAL_SPACE));
        if row.copies == 1 {
            return first;
        }
        let spread_by = match (self.language, row.spread) {
            (Language::Cuda, Spread::Multiprocessor) => "llvm.nvvm.read.ptx.sreg.smid",
            (Language::Cuda, Spread::Block) => "llvm.nvvm.read.ptx.sreg.ctaid.x",
            (Language::Hip, _) => "llvm.amdgcn.workgroup.id.x",
        };
        let number = at.call_external(spread_by, module.int(32), &[]);
        let copy = at.and(number, module.i32(u64::from(row.copies) - 1));
        at.index(module.int(8).array(row.stride), first, at.resize(copy, module.int(64)))
    }
}

fn ones(bits: u32) -> u64 {
    (1 << bits) - 1
}

/// Sets `to` from the row's address in `$0`. Doing it each time frees two registers in between.
fn choose_copy(SlotRow { copies, stride, spread, .. }: SlotRow) -> String {
    let number = if spread == Spread::Block { "%ctaid.x" } else { "%smid" };
    match copies - 1 {
        0 => "mov.u64 to, $0;".into(),
        last => format!(
            "mov.u32 part, {number}; and.b32 part, part, {last}; mad.wide.u32 to, part, {stride}, $0;"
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

fn sum_by_shuffles() -> String {
    const EXCHANGE: &str = "mov.b64 {below, sum}, wide; shfl.sync.bfly.b32 below, below, distance, 31, -1;
shfl.sync.bfly.b32 sum, sum, distance, 31, -1; mov.b64 high, {below, sum}; add.u64 wide, wide, high;\n";
    format!(
        "mov.b64 wide, $1; {}setp.ne.or.u32 first, mask, -1, first;
setp.ne.and.u64 first, wide, 0, first;",
        for_each_distance(EXCHANGE)
    )
}

/// Whether this inline assembly is one of our write-outs, or a part of `fold.ll`.
pub fn is_own_assembly(text: &str) -> bool {
    text.contains(START) || text.contains(OWN)
}

/// For code with a tight limit on registers. There `ptxas` 12.6 can crash on a reduction whose
/// threads are not known, so a warp that is not full has each thread add for itself.
pub fn reduce_in_full_warps_only(function: Global) {
    const REDUCE: &str = "redux.sync.add.u32 ";
    const ALONE_UNLESS_FULL: &str = "
.reg .pred full; setp.eq.u32 full, mask, -1; @!full mov.u32 mask, %lanemask_eq;
and.b32 below, below, mask; setp.eq.u32 first, below, 0;";
    for instruction in function.instructions() {
        let text = instruction.assembly_text().unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        if !is_own_assembly(&text) || !text.contains(REDUCE) || text.contains(ALONE_UNLESS_FULL) {
            continue;
        }
        let rewrite = |statement: &str| match statement.split_once(REDUCE) {
            Some((before, rest)) => {
                let operands = rest.trim_end_matches(", mask;");
                format!("{before}mov.b32 {operands}; @full {REDUCE}{operands}, -1;")
            }
            None => statement.into(),
        };
        let text = String::from_iter(text.split_inclusive(';').map(rewrite));
        instruction.set_assembly_text(
            text.replace(START, &[START, ALONE_UNLESS_FULL].concat()).as_bytes(),
        );
    }
}
