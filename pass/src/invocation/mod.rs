//! How devshadow was called: by which kind of clang job, and with which options.

mod context;
pub mod cuid;
mod files;
mod job;
pub mod rerun;

pub use self::context::{Context, Report};
pub use self::files::Files;
pub use self::job::Job;
