//! Exact counting at close to full speed, in few registers.
//!
//! One atomic add for each hit makes every warp of the GPU queue on one word. Here a thread
//! keeps its counts in bit fields of a few registers, and a warp writes many out at once.
//!
//! | Module     | Job                                                                   |
//! |------------|-----------------------------------------------------------------------|
//! | `flow`     | The order, loops and post-dominators of a control-flow graph          |
//! | `derive`   | Leaving out the counts that follow from others                        |
//! | `promoted` | A set of counters that is promoted to registers, and written together |
//! | `plan`     | Which sets a function has, within a budget of registers               |
//! | `stops`    | The instructions that no count may be kept across                     |
//! | `warp`     | The PTX that writes a set out                                         |
//! | `emit`     | From IR to a plan and back                                            |
//! | `budget`   | How many registers each function may keep counts in                   |
//! | `slots`    | The array that sets are written to, from which the counters follow    |
//! | `fold`     | Working the counters out on the device, as a kernel ends              |
//! | `marked`   | All this for a variable that is marked as a counter                   |
//!
//! The first four work on plain data.

mod budget;
mod derive;
mod emit;
mod flow;
mod fold;
pub mod marked;
mod plan;
mod promoted;
#[cfg(test)]
mod simulation;
mod slots;
mod stops;
mod warp;

pub use self::emit::Hit;
pub use self::promoted::Group;
pub use self::slots::{Slots, Spread};
pub use self::warp::{is_own_assembly, reduce_in_full_warps_only};
