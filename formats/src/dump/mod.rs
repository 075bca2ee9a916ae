//! A dump: the values of a run's variables at each point where they were last readable.
//!
//! It is one JSON document with each reading on a line of its own, so that a
//! writer can add to it without parsing what is there.

pub mod lines;
pub mod stream;

mod number;
mod whole;

pub use self::number::{Number, numbers};
pub use self::whole::{Dump, Point, Reading, Variable, extend};

pub const VERSION: u32 = 2;
