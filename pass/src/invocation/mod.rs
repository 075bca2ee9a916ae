//! How devshadow was called: by which kind of clang job, and with which options.

mod context;
pub mod cuid;
mod job;
pub mod plain;

pub use self::context::{Context, Report};
pub use self::job::Job;
