//! The host halves of the built-in tools. Each has its device half in `pass/src/tools`.

pub mod address;
pub mod coverage;
pub mod fuzz;
pub mod ubsan;
