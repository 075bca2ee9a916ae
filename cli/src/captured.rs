//! Running clang with its messages kept, and again if `ptxas` cannot keep to a limit on registers.
//!
//! Under `-fgpu-rdc`, no limit in the PTX reaches a function that a pointer leads to, such as a
//! virtual one. `ptxas` then refuses each limited kernel that may call it. Its own option does
//! reach such a function, but would slow all other code, so only these files get it.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus};

use crate::report::{Failure, Result};
use crate::sys;

pub struct Captured {
    pub status: ExitStatus,
    pub messages: Vec<u8>,
    /// Those that it took.
    pub flags: Vec<OsString>,
}

impl Captured {
    /// The line that says best why it has failed.
    pub fn cause(&self) -> String {
        let text = String::from_utf8_lossy(&self.messages);
        log::debug!("clang says:\n{text}");
        let first = text
            .lines()
            .find(|line| line.contains("error") && line.contains(": ") || line.contains("fatal"));
        first.map_or_else(|| format!("clang ended with {}", self.status), Into::into)
    }
}

/// `command` makes clang's command, with more flags.
pub fn compile(command: impl Fn(Vec<OsString>) -> Command) -> Result<Captured> {
    let first = run(&command, Vec::new())?;
    match lowest_refused_limit(&String::from_utf8_lossy(&first.messages)) {
        Some(most) => {
            run(&command, vec!["-Xcuda-ptxas".into(), format!("--maxrregcount={most}").into()])
        }
        None => Ok(first),
    }
}

fn lowest_refused_limit(messages: &str) -> Option<u32> {
    let refusals = messages.lines().filter(|it| it.starts_with("ptxas error"));
    refusals
        .filter_map(|it| {
            it.split_once("' with max regcount of ")?.1.split(' ').next()?.parse().ok()
        })
        .min()
}

fn run(command: impl Fn(Vec<OsString>) -> Command, flags: Vec<OsString>) -> Result<Captured> {
    let cannot_keep = |error| Failure::cannot_write(&std::env::temp_dir(), error);
    let (mut file, mut messages) = (tempfile::tempfile().map_err(cannot_keep)?, Vec::new());
    let status = sys::run(command(flags.clone()).stderr(file.try_clone().map_err(cannot_keep)?))?;
    file.rewind().and_then(|()| file.read_to_end(&mut messages)).map_err(cannot_keep)?;
    Ok(Captured { status, messages, flags })
}
