//! Writing files so that readers see the old one or the new one, whatever happens to this process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A file that is written but not yet in place. Dropping it leaves nothing behind.
pub struct Staged {
    path: PathBuf,
    contents: Contents,
}

enum Contents {
    Beside(TempPath),
    /// For a device, a pipe or an open descriptor, which must not be replaced.
    Held(Vec<u8>, Option<RawFd>),
}

impl Staged {
    pub fn new(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let held = |descriptor| {
            Ok(Self { path: path.to_owned(), contents: Contents::Held(bytes.to_vec(), descriptor) })
        };
        let existing = fs::metadata(path).ok();
        let path = match (follow_links(path)?, &existing) {
            (_, Some(found)) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            (Target::Descriptor(descriptor), _) => return held(descriptor),
            (_, Some(found)) if !found.is_file() => return held(None),
            (Target::File(path), _) => path,
        };
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))
            // Its message would name the temporary file.
            .map_err(|error| io::Error::from(error.kind()))?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        Ok(Self { path, contents: Contents::Beside(file.into_temp_path()) })
    }

    /// For contents too large to hold. A device or a pipe gets them as they are written.
    pub fn open(path: &Path) -> io::Result<(Self, File)> {
        let staged = Self::new(path, &[])?;
        let file = match &staged.contents {
            Contents::Beside(draft) => File::options().write(true).open(draft)?,
            Contents::Held(_, descriptor) => open_held(path, *descriptor)?,
        };
        Ok((staged, file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn commit(self) -> io::Result<()> {
        match self.contents {
            Contents::Beside(file) => Ok(file.persist(self.path)?),
            Contents::Held(bytes, _) if bytes.is_empty() => Ok(()),
            Contents::Held(bytes, descriptor) => {
                open_held(&self.path, descriptor)?.write_all(&bytes)
            }
        }
    }
}

fn open_held(path: &Path, descriptor: Option<RawFd>) -> io::Result<File> {
    descriptor.map_or_else(|| File::options().append(true).open(path), duplicate)
}

pub enum Target {
    File(PathBuf),
    /// A name for a file that is already open, such as `/dev/stdout`, with its number if it is open in this process.
    Descriptor(Option<RawFd>),
}

/// Goes link by link, because the last one may lead nowhere yet, and a descriptor's leads to
/// someone else's file.
pub fn follow_links(path: &Path) -> io::Result<Target> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(folder), Ok(next)) = (path.parent(), fs::read_link(&path)) else {
            return Ok(Target::File(path));
        };
        let folder = fs::canonicalize(folder)?;
        if folder.starts_with("/proc") && folder.ends_with("fd") {
            let is_ours = folder.starts_with(fs::canonicalize("/proc/self")?);
            let number = path.file_name().and_then(|name| name.to_str()?.parse().ok());
            return Ok(Target::Descriptor(number.filter(|_| is_ours)));
        }
        path = folder.join(next);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Opening the path again would give a position of its own, and overwrite what the shell writes next.
#[allow(unsafe_code)]
pub fn duplicate(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: `/proc` listed it as open, and the user named it for us to write to.
    Ok(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?.into())
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Staged::new(path, bytes)?.commit()
}
