//! Where values go.

pub mod dump;
pub mod stale;
pub mod trace;

mod open;
mod path;
mod run;
