//! The report: for each file, line, branch and side, what ran. Every format is written from this.

mod build;
mod file;
mod mcdc;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, RangeInclusive};
use std::path::{Path, PathBuf};

use devshadow_formats::Name;
use devshadow_formats::mapping::Position;
pub use devshadow_formats::saved_run::Side;

pub use self::build::build;
pub use self::tally::{Column, Figures, Tallies, Tally};
use crate::files;

pub const SIDES: [Side; 2] = [Side::Host, Side::Device];

pub struct Report {
    /// In the order of their paths.
    pub files: Vec<File>,
    pub total: Figures,
    /// The repository's folder, or else one that holds the project's files.
    pub root: PathBuf,
    /// How many files of each dependency are left out.
    pub dependencies: BTreeMap<String, usize>,
    /// The functions that have a form which only architectures that did not run have.
    pub for_other_architectures: BTreeSet<String>,
    /// The files that the real nvcc has compiled, by their paths from the root.
    pub by_nvcc: BTreeSet<String>,
    /// The headers whose host code is left out, likewise.
    pub without_host_code: BTreeSet<String>,
}

pub struct File {
    pub path: PathBuf,
    pub text: Option<Vec<u8>>,
    pub host: Coverage,
    pub device: Coverage,
    /// One count for each line: the device's where there is device code, so that a host test
    /// cannot hide it, and else the host's.
    pub combined: Coverage,
    pub figures: Figures,
    /// The lines that a marker has left out.
    pub excluded: BTreeSet<u32>,
}

#[derive(Default)]
pub struct Coverage {
    pub lines: BTreeMap<u32, Line>,
    /// In the order of their lines.
    pub functions: Vec<Function>,
}

#[derive(Clone, Default)]
pub struct Line {
    pub hits: Hits,
    pub branches: Vec<Branch>,
    pub conditions: Vec<Condition>,
}

/// How often something ran. On the device that is a number of threads.
#[derive(Clone, Copy, Default)]
pub struct Hits {
    pub count: u64,
    /// Some of it only set a flag, so it ran at least that often.
    pub is_least: bool,
}

#[derive(Clone)]
pub struct Branch {
    /// Of its condition, or of the name of the macro that it is in.
    pub span: [Position; 2],
    /// How often it was true and false. A `case` may have only the first.
    pub counts: Vec<u64>,
}

/// A part of a decision, for MC/DC.
#[derive(Clone)]
pub struct Condition {
    pub span: [Position; 2],
    /// Whether it was shown to decide the outcome on its own.
    pub is_shown: bool,
}

/// A function as it is written, with all that was compiled from it.
#[derive(Clone)]
pub struct Function {
    pub name: Name,
    pub lines: RangeInclusive<u32>,
    pub hits: Hits,
    /// Empty if nothing uses it.
    pub instances: Vec<Instance>,
}

#[derive(Clone)]
pub struct Instance {
    pub name: Name,
    pub hits: Hits,
    pub lines: BTreeMap<u32, Hits>,
}

impl Hits {
    pub fn ran(self) -> bool {
        self.count > 0
    }

    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            is_least: self.is_least || other.is_least,
        }
    }

    fn or_more(self, other: Self) -> Self {
        Self { count: self.count.max(other.count), is_least: self.is_least || other.is_least }
    }
}

impl Index<Side> for File {
    type Output = Coverage;

    fn index(&self, side: Side) -> &Coverage {
        if side == Side::Host { &self.host } else { &self.device }
    }
}

impl Coverage {
    pub fn hits(&self) -> impl Iterator<Item = (u32, Hits)> {
        self.lines.iter().map(|(&number, line)| (number, line.hits))
    }
}

impl File {
    /// Its path from `folder`, if it lies there.
    pub fn label(&self, folder: &Path) -> String {
        files::label(self.path.strip_prefix(folder).unwrap_or(&self.path))
    }
}

/// The lines that did not run, as `3, 7-9`. A range goes on over lines that hold no code.
pub fn missed_ranges(lines: impl Iterator<Item = (u32, Hits)>) -> Vec<String> {
    let lines = Vec::from_iter(lines);
    let runs = lines.chunk_by(|a, b| a.1.ran() == b.1.ran()).filter(|run| !run[0].1.ran());
    let range = |run: &[(u32, Hits)]| match run {
        [first, .., last] => format!("{}-{}", first.0, last.0),
        _ => run[0].0.to_string(),
    };
    runs.map(range).collect()
}

/// A function's name as its source spells it. Clang puts a file's name in front of a static one's.
pub fn readable(name: &Name) -> String {
    let bytes = name.as_bytes();
    let mangled = bytes.windows(3).rposition(|it| matches!(it, b":_Z" | b";_Z"));
    Name::from(&bytes[mangled.map_or(0, |at| at + 1)..]).readable()
}
