//! Adding what a warp's active threads have counted to memory, with one atomic instruction.
//!
//! This is PTX rather than IR so that it adds no branches for the optimiser to
//! work around. It asks which threads are active, so it is right under any divergence.

use devshadow_formats::manifest::Language;

use super::account::{Account, Packing};
use crate::ir::target::{GLOBAL_SPACE, sm_number};
use crate::ir::warp_sync;
use crate::llvm::{Builder, Global, Linkage, Module, Value};

/// Where an account's fields go.
pub enum Destination {
    Row(Row),
    /// The constant address of each field's `i64`.
    Places(Vec<Value>),
    /// The same, by way of copies that are empty again when the kernel ends. A warp that finds its
    /// copy empty passes on all that is there a moment later, so other warps' adds ride along.
    Funnelled(Vec<Value>, Row),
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
    method: Method,
}

enum Method {
    /// `redux.sync`, from sm_80 on.
    Reduce,
    /// A full warp sums in five exchanges; in a partial one each thread adds for itself.
    Shuffle,
    /// Each thread adds for itself. AMDGPU's backend combines a wavefront's adds to one address.
    Backend {
        /// The intrinsic whose result picks a copy.
        spread_by: &'static str,
    },
}

impl Destination {
    fn of_field(&self, module: Module, field: usize) -> Row {
        match self {
            Self::Row(row) => Row { first: module.offset(row.first, 8 * field as u64), ..*row },
            Self::Places(places) | Self::Funnelled(places, _) => {
                Row { first: places[field], copies: 1, stride: 0 }
            }
        }
    }

    fn funnel(&self) -> Option<Row> {
        if let Self::Funnelled(_, funnel) = self { Some(*funnel) } else { None }
    }

    /// For adds that need only have arrived when the kernel ends. AMDGPU code has no such form.
    pub fn funnelled(&self, module: Module, language: Language) -> Option<Self> {
        const COPIES: u32 = 64;
        const SECTOR: u64 = 32;
        let (Self::Places(places), Language::Cuda) = (self, language) else { return None };
        let stride = (8 * places.len() as u64).next_multiple_of(SECTOR);
        let zeros = module.int(64).array(stride / 8 * u64::from(COPIES)).zero();
        let copies = module.define_variable("__devshadow_funnel", zeros, GLOBAL_SPACE);
        let first = *copies.set_linkage(Linkage::Internal);
        Some(Self::Funnelled(places.clone(), Row { first, copies: COPIES, stride }))
    }
}

impl Warp {
    pub fn of(function: Global, language: Language) -> Self {
        let method = match language {
            Language::Cuda if warp_sync::is_barred(function) => {
                Method::Backend { spread_by: "llvm.nvvm.read.ptx.sreg.smid" }
            }
            Language::Cuda if sm_number(function) >= 80 => Method::Reduce,
            Language::Cuda => Method::Shuffle,
            Language::Hip => Method::Backend { spread_by: "llvm.amdgcn.workgroup.id.x" },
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
            return self.add_one(at, to.of_field(module, 0), to.funnel(), value);
        }
        let (width, spread) = (packing.width(), packing.spread() as u32);
        if matches!(self.method, Method::Backend { .. }) {
            for field in 0..account.fields.len() {
                let (word, shift) = account.place(field);
                let count = bits(words[word], shift, ones(width));
                self.add_one(at, to.of_field(module, field), None, count);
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
    fn add_one(&self, at: &Builder, to: Row, funnel: Option<Row>, value: Value) {
        let module = self.module;
        let is_small = value.ty() == module.int(32);
        let wide = || at.resize(value, module.int(64));
        let (body, value) = match self.method {
            Method::Backend { spread_by } => {
                return at.atomic_add(self.copy(at, to, spread_by), wide());
            }
            _ if is_small && value.as_integer().is_some() => (SUM_CONSTANT.into(), value),
            Method::Reduce => (if is_small { SUM_SMALL } else { SUM_WIDE }.into(), value),
            Method::Shuffle => (sum_by_shuffles(), wide()),
        };
        // Where it can tell that all threads have one address, `ptxas` adds a second reduction of
        // its own. Mixing in `below`, which is zero in the thread that adds, keeps that from it.
        let zero = if body.contains("shfl") { "0" } else { "below" };
        let (start, add) = (choose_copy("to", 0, to), add("first", "to", funnel, zero, 1));
        let text = format!("{start} mad.wide.u32 to, {zero}, 8, to;\n{body}\n{add}");
        self.assemble(at, &text, to.first, &[value], funnel);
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
            Destination::Row(row) => ("row", row.first, choose_copy("to", 0, *row), ""),
            Destination::Places(places) | Destination::Funnelled(places, _) => (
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
        let (field_bits, add) = (ones(width), add("more", "high", to.funnel(), "field", count));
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
{add}
add.u32 done, done, mask; setp.lt.u32 more, done, {fields}; @more bra round;"
        );
        self.assemble(at, &body, base, values, to.funnel());
    }

    fn table_of(&self, places: &[Value]) -> Value {
        let pointer = self.module.ptr_in(GLOBAL_SPACE);
        let places: Vec<_> = places.iter().map(|place| place.cast_to(pointer)).collect();
        let table = pointer.constant_array(&places);
        let table = self.module.define_variable("__devshadow_places", table, GLOBAL_SPACE);
        *table.set_linkage(Linkage::Internal).set_constant(true)
    }

    fn assemble(&self, at: &Builder, body: &str, to: Value, values: &[Value], funnel: Option<Row>) {
        let global = |address| at.cast_pointer(address, self.module.ptr_in(GLOBAL_SPACE));
        let mut operands = [&[global(to)], values].concat();
        operands.extend(funnel.map(|it| global(it.first)));
        let constraint = |it: &Value| if it.ty() == self.module.int(32) { "r" } else { "l" };
        let constraints = Vec::from_iter(operands.iter().map(constraint)).join(",");
        at.assembly(&format!("{{ {START}\n{body} }}"), &constraints, &operands);
    }

    fn copy(&self, at: &Builder, row: Row, spread_by: &str) -> Value {
        let module = self.module;
        let first = at.cast_pointer(row.first, module.ptr_in(GLOBAL_SPACE));
        if row.copies == 1 {
            return first;
        }
        let number = at.call_external(spread_by, module.int(32), &[]);
        let copy = at.and(number, module.i32(u64::from(row.copies) - 1));
        at.index(module.int(8).array(row.stride), first, at.resize(copy, module.int(64)))
    }
}

fn ones(bits: u32) -> u64 {
    (1 << bits) - 1
}

/// Sets `register` from the row's address in `operand`. Doing it each time frees two registers in between.
fn choose_copy(register: &str, operand: usize, Row { copies, stride, .. }: Row) -> String {
    match copies - 1 {
        0 => format!("mov.u64 {register}, ${operand};"),
        last => format!(
            "mov.u32 part, %smid; and.b32 part, part, {last}; mad.wide.u32 {register}, part, {stride}, ${operand};"
        ),
    }
}

/// Adds `wide` to `place` in the threads where `when` is set. A funnel's operand follows the values.
fn add(when: &str, place: &str, funnel: Option<Row>, field: &str, values: usize) -> String {
    let add = format!("@{when} red.global.add.u64 [{place}], wide;");
    let Some(funnel) = funnel else { return add };
    format!(
        ".reg .b64 funnel, found; {} mad.wide.u32 funnel, {field}, 8, funnel;
mov.b64 found, 1; @{when} atom.global.add.u64 found, [funnel], wide; setp.eq.u64 {when}, found, 0;
@{when} atom.global.exch.b64 wide, [funnel], 0; {add}",
        choose_copy("funnel", values + 1, funnel)
    )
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

/// Whether this inline assembly is one of our write-outs.
pub fn is_own_assembly(text: &str) -> bool {
    text.contains(START)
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
