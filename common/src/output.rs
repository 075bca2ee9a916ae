//! Writing files so that readers see the old one or the new one, whatever happens to this process.

use std::fs;
use std::io::{self, Write};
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
    /// For a device or a pipe, such as `/dev/stdout`, which must not be replaced.
    Held(Vec<u8>),
}

impl Staged {
    pub fn new(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        match &existing {
            Some(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Some(found) if !found.is_file() => {
                return Ok(Self {
                    path: path.to_owned(),
                    contents: Contents::Held(bytes.to_vec()),
                });
            }
            _ => {}
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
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

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn commit(self) -> io::Result<()> {
        match self.contents {
            Contents::Beside(file) => Ok(file.persist(self.path)?),
            Contents::Held(bytes) => fs::write(self.path, bytes),
        }
    }
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Staged::new(path, bytes)?.commit()
}
