//! The compilers that devshadow drives: finding them, and fetching those that are missing.

mod clang;
mod cuda;
mod fetch;
mod packages;
mod plan;
mod programs;
pub mod setup;

pub use self::clang::Clang;
pub use self::cuda::Toolkit;
pub use self::plan::Plan;
pub use self::programs::{answer, on_path};
