//! The device side of streams: from a volatile store to an append.
//!
//! The optimiser may cut a store of a structure into stores of its fields. So each becomes a call
//! of a placeholder as soon as it is seen, and that becomes the real thing after the last pass.

mod lower;
mod record;
mod stores;

pub use self::lower::{identify_kernels, lower_appends};
pub use self::stores::replace_stores;
