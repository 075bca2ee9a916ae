//! What devshadow has to say, in one form for the plugin and the command.

use std::any::Any;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Remark,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The cause.
    pub message: String,
    /// The fix. Only a remark has none.
    pub help: String,
}

pub type Result<T> = std::result::Result<T, Diagnostic>;

impl Diagnostic {
    pub fn error(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), help: help.into() }
    }

    pub fn warning(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message, help) }
    }

    pub fn remark(message: String) -> Self {
        Self { severity: Severity::Remark, ..Self::error(message, "") }
    }

    /// For stored data that cannot be read; `what` says where it is.
    pub fn unreadable(what: impl fmt::Display, error: &devshadow_formats::Error) -> Self {
        use devshadow_formats::Error::{Corrupt, Newer, PastLimit, Truncated, Unsupported};
        let help = match error {
            Unsupported(_) => {
                "build it again without the option or tool that caused this, or upgrade devshadow"
            }
            Newer { .. } => {
                "upgrade devshadow, or make it again with the tools that this version supports"
            }
            PastLimit { .. } => "split it into smaller units",
            Truncated(_) | Corrupt { .. } => "make it again from its source",
        };
        Self::error(format!("{what}: {error}"), help)
    }

    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Self::error(
            format!("internal error: {}", text.unwrap_or("no details")),
            "this is a bug in devshadow; please report it with the input",
        )
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)?;
        if !self.help.is_empty() {
            write!(out, "\n  help: {}", self.help)?;
        }
        Ok(())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Remark => "remark",
        })
    }
}

/// Returns an error: `fail!("the cause, {formatted}"; "the fix")`.
#[macro_export]
macro_rules! fail {
    ($($message:expr),+; $($help:expr),+ $(,)?) => {
        return Err($crate::diagnostic::Diagnostic::error(format!($($message),+), format!($($help),+)))
    };
}
pub use fail;
