//! What a report says of each file. This is also its JSON.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Add;
use std::path::PathBuf;

use devshadow_common::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lcov::File;
use super::llvm::Llvm;
use super::selection::Files;
use super::split::Sides;
use crate::report::Result;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub covered: u64,
    pub count: u64,
}

#[derive(Default, Serialize)]
pub struct Side {
    pub lines: Tally,
    pub branches: Tally,
    pub functions: Tally,
    /// Conditions that were shown to decide an outcome on their own.
    pub mcdc: Tally,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missed_lines: Vec<u64>,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file: String,
    /// Its path in the build.
    #[serde(skip)]
    pub built_as: PathBuf,
    pub host: Side,
    pub device: Side,
}

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub files: Vec<Row>,
    pub total: Row,
    pub left_out_for_other_architectures: BTreeSet<String>,
    /// The files that the filters leave out, by their paths in the build.
    #[serde(skip)]
    pub hidden: Vec<PathBuf>,
    #[serde(skip)]
    pub moved: Vec<(PathBuf, PathBuf)>,
}

pub type Column = (&'static str, fn(&Row) -> Tally);

pub const COLUMNS: [Column; 6] = [
    ("Host lines", |row| row.host.lines),
    ("Device lines", |row| row.device.lines),
    ("Host branches", |row| row.host.branches),
    ("Device branches", |row| row.device.branches),
    ("Host MC/DC", |row| row.host.mcdc),
    ("Device MC/DC", |row| row.device.mcdc),
];

impl Tally {
    pub fn of(counts: impl Iterator<Item = u64>) -> Self {
        counts
            .map(|count| Self { covered: (count > 0).into(), count: 1 })
            .fold(Self::default(), Add::add)
    }

    /// Rounded down, so that 100% is all.
    pub fn percentage(self) -> String {
        let tenths = (self.covered * 1000).checked_div(self.count).unwrap_or(0);
        format!("{}.{}%", tenths / 10, tenths % 10)
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { covered: self.covered + other.covered, count: self.count + other.count }
    }
}

impl Side {
    /// A summary's lines are those of each function added up, and of a template's best instance.
    /// Here each line of the file counts once, as on its page.
    fn new(file: &File, summary: Option<&&Value>) -> Self {
        let tally =
            |key| summary.and_then(|it| Tally::deserialize(&it[key]).ok()).unwrap_or_default();
        Self {
            lines: Tally::of(file.lines().map(|(_, count)| count)),
            branches: tally("branches"),
            functions: tally("functions"),
            mcdc: tally("mcdc"),
            missed_lines: file
                .lines()
                .filter(|&(_, count)| count == 0)
                .map(|(line, _)| line)
                .collect(),
        }
    }

    fn take_in(&mut self, other: &Self) {
        (self.lines, self.branches) = (self.lines + other.lines, self.branches + other.branches);
        (self.functions, self.mcdc) = (self.functions + other.functions, self.mcdc + other.mcdc);
    }
}

impl Report {
    pub fn new(llvm: &Llvm, files: &Files, sides: &Sides) -> Result<Self> {
        let (mut rows, mut total, mut hidden) =
            (BTreeMap::<_, Row>::new(), Row::default(), Vec::new());
        let host: fn(&mut Row) -> &mut Side = |row| &mut row.host;
        for (objects, side_of) in [(&sides.host, host), (&sides.device, |row| &mut row.device)] {
            let all = llvm.summaries(objects)?;
            let summaries = all["files"].as_array().into_iter().flatten();
            let summaries: HashMap<_, _> =
                summaries.map(|it| (it["filename"].as_str(), &it["summary"])).collect();
            for file in llvm.lines(objects)? {
                let Some(path) = files.place(&file.path) else {
                    hidden.push(file.path);
                    continue;
                };
                let side = Side::new(&file, summaries.get(&Some(&*file.path.to_string_lossy())));
                side_of(&mut total).take_in(&side);
                let row = rows.entry(file.path.clone()).or_default();
                *side_of(row) = side;
                (row.file, row.built_as) = (files.label(&path), file.path);
            }
        }
        if rows.is_empty() {
            let help = "a glob matches a file's full path, its path from here, or its name";
            return Err(Diagnostic::error("`--include` and `--exclude` leave no file", help).into());
        }
        Ok(Self {
            version: 1,
            files: rows.into_values().collect(),
            total,
            left_out_for_other_architectures: sides.left_out.clone(),
            hidden,
            moved: files.moved.clone(),
        })
    }

    /// Columns for MC/DC are shown only where there is any.
    pub fn shows(&self, (name, _): &Column) -> bool {
        !name.ends_with("MC/DC") || (self.total.host.mcdc + self.total.device.mcdc).count > 0
    }

    pub fn remark_on_architectures(&self) -> Option<String> {
        const NAMED: usize = 5;
        let all = &self.left_out_for_other_architectures;
        let mut list = Vec::from_iter(all.iter().take(NAMED).cloned()).join("; ");
        list.extend((all.len() > NAMED).then(|| format!("; and {} more", all.len() - NAMED)));
        (!all.is_empty())
            .then(|| format!("Code for GPU architectures that did not run is left out, in: {list}"))
    }
}
