//! Setting variables for a command.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

/// In a list with colons, such as the PATH.
pub fn put_first(command: &mut Command, list: &str, item: impl Into<OsString>) {
    let items = [item.into()].into_iter().chain(env::var_os(list).filter(|it| !it.is_empty()));
    command.env(list, Vec::from_iter(items).join(OsStr::new(":")));
}
