//! Failures, as the C API reports them.

use std::fmt;
use std::io::Write;

/// `devshadow_status`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub enum Status {
    Ok,
    Argument,
    NotFound,
    Gpu,
    Internal,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    pub message: String,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// Says what was being done.
    pub fn while_doing(self, what: fmt::Arguments) -> Self {
        Self::new(self.status, format!("cannot {what}: {}", self.message))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// For failures that no caller can be told of. The program goes on.
pub fn warn(message: impl fmt::Display) {
    _ = std::io::stderr().write_all(format!("devshadow: warning: {message}\n").as_bytes());
}

/// For failures after which the program would use memory that is not there.
pub fn die(message: impl fmt::Display) -> ! {
    _ = std::io::stderr().write_all(format!("devshadow: error: {message}\n").as_bytes());
    std::process::abort()
}
