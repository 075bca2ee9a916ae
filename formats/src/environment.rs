//! What the command and the run-time library tell each other through the environment.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Name;

pub const DUMP_VARIABLE: &str = "DEVSHADOW_DUMP";
pub const TRACE_VARIABLE: &str = "DEVSHADOW_TRACE";
pub const EACH_LAUNCH_VARIABLE: &str = "DEVSHADOW_EACH_LAUNCH";
pub const BUFFER_VARIABLE: &str = "DEVSHADOW_BUFFER";
pub const WHEN_FULL_VARIABLE: &str = "DEVSHADOW_WHEN_FULL";
pub const READERS_VARIABLE: &str = "DEVSHADOW_READERS";
pub const TIMEOUT_VARIABLE: &str = "DEVSHADOW_TIMEOUT";
/// The libraries for the preloaded one to load, with `:` between them.
pub const TOOLS_VARIABLE: &str = "DEVSHADOW_TOOLS";

/// For the plugin: the nvcc command that clang stands in for, in shell quoting, with no phase and no architecture.
pub const NVCC_COMMAND_VARIABLE: &str = "DEVSHADOW_NVCC_COMMAND";

pub const LOG_VARIABLE: &str = "DEVSHADOW_LOG";

pub const CHECKPOINTS_VARIABLE: &str = "DEVSHADOW_CHECKPOINTS";
/// The folder in which programs leave a [`Note`] for `devshadow cov`.
pub const NOTES_VARIABLE: &str = "DEVSHADOW_COVERAGE_NOTES";

/// The file to which programs add each [`Sighting`], for `devshadow run` and `devshadow cov`.
pub const FINDINGS_VARIABLE: &str = "DEVSHADOW_FINDINGS";

/// The file to which programs add the text of each finding, for the pytest plugin. An empty line
/// says that kernels have checks.
pub const REPORTS_VARIABLE: &str = "DEVSHADOW_REPORTS";

/// The file that lists the findings to pass over, for every check but UBSan's.
pub const SUPPRESSIONS_VARIABLE: &str = "DEVSHADOW_SUPPRESSIONS";

/// A finding as one process has reported it. It is one line of JSON, added with one write.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sighting {
    /// As the compiler was given it.
    pub file: Name,
    /// Where a relative `file` may start, the likeliest first.
    pub folders: Vec<Name>,
    pub line: u32,
    pub column: u32,
    /// Empty for host code, whose reports do not name it.
    pub check: String,
    pub message: String,
    /// The kernel, block and thread. Empty for host code.
    pub on_device: String,
    /// Further lines, such as a stack of calls.
    pub notes: Vec<String>,
    pub command: Vec<Name>,
    /// What the finding makes the process exit with.
    pub exit_status: u8,
}

impl Sighting {
    /// What follows the file's name: `:LINE:COLUMN`, as far as those are known.
    pub fn position(&self) -> String {
        let known = [self.line, self.column].into_iter().take_while(|&number| number != 0);
        known.map(|number| format!(":{number}")).collect()
    }

    pub fn to_line(&self) -> String {
        serde_json::to_string(self).expect("it has only string keys") + "\n"
    }
}

/// A symbolic link, since one call makes it whole. Its name is the kind, a dot and a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Note {
    /// The path of a program or library that a process loaded.
    Loaded,
    /// The same, for one that was linked with `--coverage`.
    Covered,
    /// The same, until it has written its profile.
    Unfinished,
    /// The id of a layout that was loaded, in decimal.
    Layout,
    /// A warning.
    Warning,
}

impl Note {
    pub fn kind(self) -> &'static str {
        ["loaded", "covered", "unfinished", "layout", "warning"][self as usize]
    }
}

/// What an image with no host code has counted in one context. It is a file among the notes.
#[derive(Serialize, Deserialize)]
pub struct ImageCounts {
    /// The id of its layout.
    pub layout: u64,
    /// By function and counter.
    pub counts: Vec<Vec<u64>>,
}

impl ImageCounts {
    pub const EXTENSION: &str = "counts";
    pub const MANIFEST_EXTENSION: &str = "image";

    /// `own` sets it apart from the others of this process.
    pub fn file_name(own: &str) -> String {
        let process = std::process::id();
        format!("{process}-{}-{own}.{}", crate::process::start_time(process), Self::EXTENSION)
    }

    /// The file that holds the image's manifest, as a [record](crate::record).
    pub fn manifest_name(layout: u64) -> String {
        format!("{layout}.{}", Self::MANIFEST_EXTENSION)
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it has only numbers")
    }
}

/// A century, which still fits in a kernel's clock.
pub const FOR_EVER: Duration = Duration::from_secs(3_000_000_000);

/// A value of [`TIMEOUT_VARIABLE`]: seconds, or `inf`.
pub fn timeout(text: &str) -> Option<Duration> {
    let seconds = text.trim().parse().ok().filter(|seconds: &f64| *seconds >= 0.0)?;
    Some(Duration::from_secs_f64(seconds.min(FOR_EVER.as_secs_f64())))
}

pub const BUFFER_SIZES: &str = "a size from 64K to 1G";

/// A value of [`BUFFER_VARIABLE`]: bytes, or a number and `K`, `M` or `G`.
pub fn buffer_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let shift = match unit.trim_end_matches("IB").trim_end_matches('B') {
        "" => 0,
        "K" => 10,
        "M" => 20,
        "G" => 30,
        _ => return None,
    };
    let size = number.trim().parse::<u64>().ok()?.checked_mul(1 << shift)?;
    (1 << 16..=1 << 30).contains(&size).then_some(size)
}
