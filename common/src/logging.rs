//! `DEVSHADOW_LOG=debug`: what the command, the plugin and the run-time library decide, and why.
//!
//! The library lives in other people's processes, so each part says how a line is written.

use std::env;

use devshadow_formats::environment::LOG_VARIABLE;
use log::{LevelFilter, Log, Metadata, Record};

struct Logger {
    part: &'static str,
    write: fn(&str),
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("devshadow")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            (self.write)(&format!("devshadow: debug: {}: {}\n", self.part, record.args()));
        }
    }

    fn flush(&self) {}
}

/// Only the first call that finds the variable set counts.
pub fn start(part: &'static str, write: fn(&str)) {
    let value = env::var_os(LOG_VARIABLE).filter(|it| !it.is_empty());
    let Some(value) = value.filter(|_| log::max_level() == LevelFilter::Off) else { return };
    let level = value.to_string_lossy().trim().parse().unwrap_or_else(|_| {
        write(&format!(
            "devshadow: warning: {LOG_VARIABLE} is `{}`, not `debug` or `off`\n",
            value.display()
        ));
        LevelFilter::Error
    });
    if level >= LevelFilter::Debug {
        _ = log::set_logger(Box::leak(Box::new(Logger { part, write })));
    }
    log::set_max_level(level);
}
