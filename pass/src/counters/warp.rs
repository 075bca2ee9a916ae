//! Adding the values of a warp's active threads to one word, with one atomic operation.
//!
//! This is PTX rather than IR so that it adds no branches for the optimiser to
//! work around. It asks which threads are active, so it is right under any divergence.

use devshadow_formats::manifest::Language;

use crate::ir::target::GLOBAL_SPACE;
use crate::llvm::{Builder, Global, Module, Value};

/// `mask` holds the active threads, and `first` is true in the lowest of them.
const ELECT: &str = ".reg .b32 mask, below, sum; .reg .b64 wide, high; .reg .pred first, more;
activemask.b32 mask; mov.u32 below, %lanemask_lt; and.b32 below, below, mask; setp.eq.u32 first, below, 0;";

const ADD_CONSTANT: &str = "popc.b32 sum, mask; mul.wide.u32 wide, sum, $1;
@first red.global.add.u64 [$0], wide;";

const ADD_SMALL: &str = "redux.sync.add.u32 sum, $1, mask; cvt.u64.u32 wide, sum;
setp.ne.and.u32 first, sum, 0, first; @first red.global.add.u64 [$0], wide;";

/// The low 27 bits of 32 threads fit in one reduction. A thread that has more adds the rest itself.
const ADD_WIDE: &str = "cvt.u32.u64 sum, $1; and.b32 sum, sum, 0x7ffffff; redux.sync.add.u32 sum, sum, mask;
cvt.u64.u32 wide, sum; setp.ne.and.u32 first, sum, 0, first; @first red.global.add.u64 [$0], wide;
and.b64 high, $1, 0xfffffffff8000000; setp.ne.u64 more, high, 0; @more red.global.add.u64 [$0], high;";

pub struct Warp {
    module: Module,
    method: Method,
}

enum Method {
    /// `redux.sync`, from sm_80 on.
    Reduce,
    Shuffle,
    /// AMDGPU's backend combines a wavefront's adds to one address by itself.
    Backend,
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
        let module = function.module();
        Self { module, method }
    }

    /// `value` is an `i32` whose sum over the warp fits in 32 bits, or any `i64`.
    pub fn add(&self, builder: &Builder, address: Value, value: Value) {
        let module = self.module;
        let address = builder.cast_pointer(address, module.ptr_in(GLOBAL_SPACE));
        let is_small = value.ty() == module.int(32);
        let wide = || builder.resize(value, module.int(64));
        let (body, constraints, value) = match self.method {
            Method::Backend => return builder.atomic_add(address, wide()),
            _ if is_small && value.as_integer().is_some() => (ADD_CONSTANT.into(), "l,r", value),
            Method::Reduce if is_small => (ADD_SMALL.into(), "l,r", value),
            Method::Reduce => (ADD_WIDE.into(), "l,l", value),
            Method::Shuffle => (add_by_shuffles(), "l,l", wide()),
        };
        builder.assembly(&format!("{{ {ELECT}\n{body} }}"), constraints, &[address, value]);
    }
}

/// A full warp sums in five exchanges; in a partial one each thread adds for itself.
fn add_by_shuffles() -> String {
    let exchange = |distance| {
        format!(
            "mov.b64 {{below, sum}}, wide; @more shfl.sync.bfly.b32 below, below, {distance}, 31, -1;
@more shfl.sync.bfly.b32 sum, sum, {distance}, 31, -1; mov.b64 high, {{below, sum}}; @more add.u64 wide, wide, high;\n"
        )
    };
    format!(
        "mov.b64 wide, $1; setp.eq.u32 more, mask, -1;\n{}setp.ne.or.u32 first, mask, -1, first;
setp.ne.and.u64 first, wide, 0, first; @first red.global.add.u64 [$0], wide;",
        [16, 8, 4, 2, 1].map(exchange).concat()
    )
}
