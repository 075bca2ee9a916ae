//! Where a last read's values go.

pub mod coverage;
pub mod dump;
pub mod notes;
