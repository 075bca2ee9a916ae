//! Failures, as the C API reports them.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

use super::signals;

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
    /// The GPU runtime's own number for it, or zero.
    pub code: i32,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: 0 }
    }

    /// Whether a kernel has faulted, which ends all work in its context.
    pub fn is_fault(&self) -> bool {
        [214, 700, 702, 710, 714, 715, 716, 717, 718, 719].contains(&self.code)
    }

    /// Whether the kernels of the unit in question cannot start either.
    pub fn stops_kernels(&self) -> bool {
        const SHUTTING_DOWN: i32 = 4;
        const NO_CODE_FOR_THIS_GPU: i32 = 209;
        self.is_fault() || [SHUTTING_DOWN, NO_CODE_FOR_THIS_GPU].contains(&self.code)
    }

    /// Says what was being done.
    pub fn while_doing(self, what: fmt::Arguments) -> Self {
        Self { message: format!("cannot {what}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// For failures that no caller can be told of. The program goes on.
pub fn warn(message: impl fmt::Display) {
    say(&format!("devshadow: warning: {message}\n"));
}

/// For failures after which the program would use memory that is not there.
pub fn die(message: impl fmt::Display) -> ! {
    say(&format!("devshadow: error: {message}\n"));
    std::process::abort()
}

/// Allocates nothing and takes no lock, so a signal handler may use it.
pub fn say(text: &str) {
    // SAFETY: the file is never dropped, so the descriptor stays the program's.
    let mut stream = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    _ = signals::quietly(|| stream.write_all(text.as_bytes()));
}
