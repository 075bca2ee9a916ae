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
    const FIELDS_AFTER_NAME: usize = 19;
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let mut fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.nth(FIELDS_AFTER_NAME).and_then(|ticks| ticks.parse().ok()).unwrap_or(0)
}
