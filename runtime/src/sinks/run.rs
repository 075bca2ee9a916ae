//! Telling a dump or trace that this run is writing from one that an earlier run left.
//!
//! A run is the process that was started with the file's variable, and all that descend from it. A
//! shell that exports the variable was not started with it, so each of its commands is a run.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use devshadow_formats::process::{Process, parent, start_time};

use crate::sys::process;

pub struct Run {
    pub name: String,
    /// What was written since is kept too, since its writer ran beside this run.
    pub began: SystemTime,
}

impl Run {
    pub fn of(variable: &str, process: &Process, loaded_at: SystemTime) -> Self {
        let pattern = std::env::var_os(variable).unwrap_or_default();
        let setting = [variable.as_bytes(), pattern.as_bytes()].join(&b'=');
        let was_started_with_it = |pid: &u32| {
            let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            variables.split(|&byte| byte == 0).any(|variable| variable == setting)
        };
        let line = std::iter::successors(Some(process.pid), |&pid| {
            parent(pid).filter(was_started_with_it)
        });
        let first = line.last().unwrap_or(process.pid);
        let started = start_time(first);
        let began = (started != 0).then(|| SystemTime::now() - process::time_since_tick(started));
        Self {
            name: format!("{}-{first}-{started}", process.host),
            began: began.map_or(loaded_at, |began| began.min(loaded_at)),
        }
    }
}

pub fn this_process() -> Process {
    let pid = std::process::id();
    Process { host: process::host_name(), pid, started: start_time(pid) }
}
