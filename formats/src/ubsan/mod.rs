//! UBSan's checks, and how a call of one of its handlers travels as a [site](crate::finding::Site).

mod call;
mod checks;

pub use self::call::{Call, HANDLER_PREFIX, Operand, TOOL, Word};
pub use self::checks::{Check, handlers, never_returns};
