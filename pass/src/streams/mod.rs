//! The device side of streams: from a volatile store to an append.
//!
//! The optimiser may cut a store of a structure into stores of its fields. So each becomes a call
//! of a placeholder as soon as it is seen, and that becomes the real thing after the last pass.

mod hold;
mod lower;

pub use self::hold::hold_appends;
pub use self::lower::{identify_kernels, lower_appends};

use crate::llvm::{Module, Type};

/// `void (ptr stream, pieces record)`, for each size of record.
const PLACEHOLDER: &str = "__devshadow_pending_append_";

/// A record is handled in the widest pieces that its size allows, whatever its fields.
#[derive(Clone, Copy)]
struct Pieces {
    width: u64,
    count: u64,
}

impl Pieces {
    fn of(size: u64) -> Self {
        let width = 1 << size.trailing_zeros().min(4);
        Self { width, count: size / width }
    }

    fn ty(self, module: Module) -> Type {
        match self.width {
            16 => module.int(64).vector(2).array(self.count),
            width => module.int(8 * width as u32).array(self.count),
        }
    }

    fn spelling(self) -> String {
        match self.width {
            16 => format!("[{} x <2 x i64>]", self.count),
            width => format!("[{} x i{}]", self.count, 8 * width),
        }
    }
}
