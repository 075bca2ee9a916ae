//! Where values go.

pub mod coverage;
pub mod dump;
pub mod notes;
pub mod stale;
pub mod trace;

mod open;
mod path;
mod run;
