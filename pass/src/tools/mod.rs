//! The built-in tools. [`crate::tool`] says what each can do.

mod coverage;
mod fuzz;
mod ubsan;

pub const ALL: crate::tool::Tools = &[&coverage::Coverage, &fuzz::Fuzz, &ubsan::Ubsan];
