//! Opening a path that other processes write to as well.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use devshadow_common::output::{self, Target};

pub enum Destination {
    File(PathBuf),
    /// A device, a pipe, or the file that the program's own output goes to. It is only added to.
    Stream(File),
}

pub fn destination(path: &Path) -> io::Result<Destination> {
    Ok(match output::follow_links(path)? {
        Target::File(path) if !is_stream(&path) => Destination::File(path),
        Target::Descriptor(Some(number)) => Destination::Stream(output::duplicate(number)?),
        _ => Destination::Stream(open_stream(path)?),
    })
}

/// Where the path leads, if that is an ordinary file. Nothing is opened, so no pipe is disturbed.
pub fn existing_file(path: &Path) -> Option<PathBuf> {
    match output::follow_links(path) {
        Ok(Target::File(path)) if path.is_file() && !is_stream(&path) => Some(path),
        _ => None,
    }
}

/// Whether the path still leads to this file.
pub fn is_at(file: &File, path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|now| file.metadata().is_ok_and(|it| it.ino() == now.ino()))
}

fn is_stream(path: &Path) -> bool {
    let Ok(found) = fs::metadata(path) else { return false };
    let is_same = |other: fs::Metadata| (other.dev(), other.ino()) == (found.dev(), found.ino());
    !found.is_file()
        || ["/dev/stdout", "/dev/stderr"].iter().any(|it| fs::metadata(it).is_ok_and(is_same))
}

fn open_stream(path: &Path) -> io::Result<File> {
    // A named pipe with no reader would block the plain call for ever.
    let _has_reader = File::options().append(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    File::options().append(true).open(path)
}

/// Keeps what it holds.
pub fn file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Some cluster file systems have no locks. A path for each process still works there.
pub fn lock(file: &File) {
    while file.lock().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
}
