//! The built-in tools. [`crate::tool`] says what each can do.

mod address;
mod coverage;
mod fuzz;
mod indices;
mod ubsan;

/// Each step goes through them in this order. So addresses are checked before the others add code
/// of their own, and indices when UBSan's branches are gone.
pub const ALL: crate::tool::Tools =
    &[&address::Address, &coverage::Coverage, &fuzz::Fuzz, &ubsan::Ubsan, &indices::Indices];
