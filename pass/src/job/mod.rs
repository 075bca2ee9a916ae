//! How devshadow was called: by which kind of clang job, and with which options.

mod command;
mod context;
pub mod cuid;
mod files;
pub mod rerun;

pub use self::command::Job;
pub use self::context::{Context, Report};
pub use self::files::Files;
