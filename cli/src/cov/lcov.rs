//! The lcov format, in which `llvm-cov` gives the count of each line.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct File {
    pub path: PathBuf,
    /// Its lines after the one that names it.
    body: Vec<u8>,
}

pub fn read(text: &[u8]) -> Vec<File> {
    let mut files: Vec<File> = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_prefix(b"SF:").and_then(|rest| rest.strip_suffix(b"\n")) {
            Some(path) => {
                files.push(File { path: OsStr::from_bytes(path).into(), body: Vec::new() })
            }
            None => files.last_mut().into_iter().for_each(|file| file.body.extend(line)),
        }
    }
    files
}

pub fn write(files: &[File]) -> Vec<u8> {
    let parts =
        files.iter().flat_map(|file| [b"SF:", file.path.as_os_str().as_bytes(), b"\n", &file.body]);
    parts.flatten().copied().collect()
}

impl File {
    /// Each line of code, with its count.
    pub fn lines(&self) -> impl Iterator<Item = (u64, u64)> {
        self.counts("DA:")
    }

    /// Each way out of a branch, with its line and its count.
    pub fn branches(&self) -> impl Iterator<Item = (u64, u64)> {
        self.counts("BRDA:")
    }

    fn counts(&self, key: &'static str) -> impl Iterator<Item = (u64, u64)> {
        self.body.split(|&byte| byte == b'\n').filter_map(move |line| {
            let mut fields = str::from_utf8(line).ok()?.strip_prefix(key)?.split(',');
            // A branch that was never reached has `-`.
            Some((fields.next()?.parse().ok()?, fields.next_back()?.parse().unwrap_or(0)))
        })
    }
}
