//! Step 1, on the device: which variables to expose, and keeping them safe until then.

pub mod choose;
pub mod constructors;
pub mod libraries;
pub mod origin;
pub mod protect;
