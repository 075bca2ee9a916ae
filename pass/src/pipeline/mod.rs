//! Runs the steps in order, at the right points of LLVM's pipeline.

mod additions;
mod counters;
mod device;
mod host;
mod session;

pub use self::session::Session;
