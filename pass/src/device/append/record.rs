//! A record while it is optimised.

use crate::device::placeholder::{Effect, Placeholder};
use crate::llvm::{Module, Type};

/// `void (ptr stream, pieces record)`.
pub const APPEND: Placeholder =
    Placeholder { prefix: "__devshadow_pending_append", effect: Effect::Counts };

/// A record is handled in the widest pieces that its size allows, whatever its fields.
#[derive(Clone, Copy)]
pub struct Pieces {
    pub width: u64,
    count: u64,
}

impl Pieces {
    pub fn of(size: u64) -> Self {
        let width = 1 << size.trailing_zeros().min(4);
        Self { width, count: size / width }
    }

    pub fn ty(self, module: Module) -> Type {
        match self.width {
            16 => module.int(64).vector(2).array(self.count),
            width => module.int(8 * width as u32).array(self.count),
        }
    }
}
