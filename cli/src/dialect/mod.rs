//! Compiling what nvcc accepts and clang does not.
//!
//! Clang names the place of each such error. The file gets a corrected copy with the same lines,
//! which clang reads under the original's name. So the user's files stay untouched, and every
//! message and report names them.

mod assembly;
mod declarations;
mod errors;
mod fixes;
mod overlay;
mod tokens;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Command;

use self::overlay::Overlay;
use crate::captured::{self, Captured};
use crate::report::Result;

/// One correction can uncover the need for another, and each GPU architecture has its own code.
const MOST_ROUNDS: usize = 8;

const FOR_READING_ERRORS: [&str; 5] = [
    "-fdiagnostics-parseable-fixits",
    "-fno-color-diagnostics",
    "-fmacro-backtrace-limit=0",
    "-fmessage-length=0",
    "-ferror-limit=200",
];

/// `command` makes clang's command, with more flags. The result's flags put the corrected copies in place.
pub fn compile(command: impl Fn(Vec<OsString>) -> Command) -> Result<Captured> {
    let mut overlay = Overlay::default();
    for round in 1.. {
        let flags = overlay.flags()?;
        let Captured { status, messages, flags: more } = captured::compile(|more| {
            command([FOR_READING_ERRORS.map(Into::into).into(), flags.clone(), more].concat())
        })?;
        let may_go_on = status.code().is_some_and(|it| it != 0) && round < MOST_ROUNDS;
        let errors = if may_go_on { errors::parse(&messages) } else { Vec::new() };
        let edits = fixes::of(&errors, &mut overlay);
        if edits.is_empty() {
            return Ok(Captured { status, flags: [flags, more].concat(), messages });
        }
        overlay.apply(edits);
    }
    unreachable!("the last round makes no edit")
}

/// Leaves out the lines that only `compile` has asked for.
pub fn show_messages(compiled: &Captured) {
    let lines = compiled.messages.split_inclusive(|&byte| byte == b'\n');
    _ = io::stderr()
        .write_all(&Vec::from_iter(lines.filter(|it| !it.starts_with(b"fix-it:"))).concat());
}
