//! Exact counting at close to full speed, in few registers.
//!
//! One atomic add for each hit makes every warp of the GPU queue on one word. Here a thread
//! keeps its counts in bit fields of a few registers, and a warp writes many out at once.
//!
//! | Module      | Job                                                         |
//! |-------------|-------------------------------------------------------------|
//! | `flow`      | The order, loops and meeting points of a control-flow graph |
//! | `derive`    | Leaving out the counts that follow from others              |
//! | `account`   | Fields that are kept and written out together               |
//! | `plan`      | Which accounts a function has, within a budget of registers |
//! | `stops`     | The instructions that no count may be kept across           |
//! | `warp`      | The PTX that writes an account out                          |
//! | `emit`      | From IR to a plan and back                                  |
//! | `budget`    | How many registers each function may keep counts in         |
//! | `marked`    | All this for a user's own counters                          |
//!
//! The first four work on plain data.

mod account;
mod budget;
mod derive;
mod emit;
mod flow;
pub mod marked;
mod plan;
#[cfg(test)]
mod simulation;
mod stops;
mod warp;

pub use self::account::Group;
pub use self::budget::Budgets;
pub use self::emit::{Hit, Planned};
pub use self::plan::Sharing;
pub use self::stops::Stops;
pub use self::warp::{Destination, Row, is_own_assembly, reduce_in_full_warps_only};
