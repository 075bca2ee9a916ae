//! Exact counting at close to full speed.
//!
//! One atomic add for each hit makes every warp of the GPU queue on one word.
//! Here a thread sums its hits in a register, and a warp adds up its threads'
//! sums, once, at the first point that they cannot come back from.
//!
//! [`flow`] analyses a function, [`plan`] decides over plain data, [`emit`] writes the IR.

mod emit;
mod flow;
pub mod marked;
mod plan;
mod stops;
mod warp;

pub use self::emit::{Hit, Planned};
pub use self::plan::Group;
pub use self::stops::Stops;
