//! How the command ends, and how it says why.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use devshadow_common::diagnostic::Diagnostic;

use crate::label::label;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub enum Failure {
    /// With the file that it is about, if one.
    Error(Option<String>, Diagnostic),
    Usage(String),
    /// Whatever there was to say has been said.
    Reported,
    /// The same, with the status of a command that failed.
    Status(u8),
    /// The reader has seen enough.
    ClosedPipe,
}

impl Failure {
    pub fn in_file(path: &Path, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Error(Some(label(path)), Diagnostic::error(message, help))
    }

    pub fn cannot_read(path: &Path, error: impl std::fmt::Display) -> Self {
        Self::in_file(
            path,
            format!("cannot read it: {error}"),
            "check the path and its permissions",
        )
    }

    pub fn cannot_run(program: &Path, error: &io::Error) -> Self {
        let help = "check its name, the PATH and its permissions";
        Self::in_file(program, format!("cannot run it: {error}"), help)
    }

    pub fn cannot_write(path: &Path, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::in_file(
                path,
                format!("cannot write it: {error}"),
                "choose a file in a folder that exists, has room and that you can write to",
            ),
        }
    }

    pub fn report(self) -> ExitCode {
        match self {
            Self::Error(file, diagnostic) => say(file.as_deref(), &diagnostic),
            Self::Usage(message) => {
                say(None, &Diagnostic::error(message, "see `devshadow --help`"));
                return ExitCode::from(2);
            }
            Self::Reported => {}
            Self::Status(status) => return ExitCode::from(status),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        }
        ExitCode::FAILURE
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Error(None, diagnostic)
    }
}

/// Adds the file's name to an error.
pub trait InFile<T> {
    fn in_file(self, label: &str) -> Result<T>;
}

impl<T> InFile<T> for std::result::Result<T, Diagnostic> {
    fn in_file(self, label: &str) -> Result<T> {
        self.map_err(|diagnostic| Failure::Error(Some(label.into()), diagnostic))
    }
}

impl<T> InFile<T> for devshadow_formats::Result<T> {
    fn in_file(self, label: &str) -> Result<T> {
        self.map_err(|error| Diagnostic::unreadable("cannot read it", &error)).in_file(label)
    }
}

/// The status of a command that has printed its results. A reader that left early hides no failure.
pub fn conclude(printed: Result, is_success: bool) -> Result {
    match printed {
        Ok(()) | Err(Failure::ClosedPipe) if !is_success => Err(Failure::Reported),
        printed => printed,
    }
}

pub fn say(file: Option<&str>, diagnostic: &Diagnostic) {
    let place = file.map_or(String::new(), |file| format!("{file}: "));
    _ = io::stderr()
        .write_all(format!("devshadow: {place}{}: {diagnostic}\n", diagnostic.severity).as_bytes());
}
