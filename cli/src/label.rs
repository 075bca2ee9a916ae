//! Naming a file in a message.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_formats::Name;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A path as one line of text.
pub fn label(path: &Path) -> String {
    if is_standard_stream(path) {
        "<stdin>".into()
    } else {
        Name::from(path.as_os_str().as_bytes()).to_string()
    }
}
