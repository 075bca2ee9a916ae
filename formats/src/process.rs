//! Telling one process from every other, also from one that had its id before.

use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub host: Name,
    pub pid: u32,
    /// In clock ticks since boot.
    pub started: u64,
}

/// When a process started, in clock ticks since boot; zero if `/proc` does not say.
pub fn start_time(pid: u32) -> u64 {
    status_field(pid, 19).unwrap_or(0)
}

pub fn parent(pid: u32) -> Option<u32> {
    status_field(pid, 1)?.try_into().ok()
}

/// `index` counts from the field after the command's name, which can hold anything.
fn status_field(pid: u32, index: usize) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let fields = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
    fields.split_whitespace().nth(index)?.parse().ok()
}
