//! How much of something ran, and the columns in which tables show that.

use std::iter::Sum;
use std::ops::Add;

use serde::Serialize;

use super::Coverage;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub covered: u64,
    pub count: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tallies {
    pub lines: Tally,
    /// Each way out of a branch counts.
    pub branches: Tally,
    pub functions: Tally,
    /// Conditions that were shown to decide an outcome on their own.
    pub mcdc: Tally,
}

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub host: Tallies,
    pub device: Tallies,
    pub combined: Tallies,
}

pub type Column = (&'static str, fn(&Figures) -> Tally);

const COLUMNS: [Column; 6] = [
    ("Host lines", |it| it.host.lines),
    ("Device lines", |it| it.device.lines),
    ("Host branches", |it| it.host.branches),
    ("Device branches", |it| it.device.branches),
    ("Host MC/DC", |it| it.host.mcdc),
    ("Device MC/DC", |it| it.device.mcdc),
];

impl Tally {
    pub fn of(all: impl IntoIterator<Item = bool>) -> Self {
        all.into_iter().fold(Self::default(), |sum, it| sum + Self { covered: it.into(), count: 1 })
    }

    pub fn missed(self) -> u64 {
        self.count - self.covered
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

impl Tallies {
    pub fn of(coverage: &Coverage) -> Self {
        let lines = || coverage.lines.values();
        let ways = lines().flat_map(|line| &line.branches).flat_map(|branch| &branch.counts);
        Self {
            lines: Tally::of(lines().map(|line| line.hits.ran())),
            branches: Tally::of(ways.map(|&count| count > 0)),
            functions: Tally::of(coverage.functions.iter().map(|function| function.hits.ran())),
            mcdc: Tally::of(lines().flat_map(|line| &line.conditions).map(|it| it.is_shown)),
        }
    }
}

impl Add for Tallies {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            lines: self.lines + other.lines,
            branches: self.branches + other.branches,
            functions: self.functions + other.functions,
            mcdc: self.mcdc + other.mcdc,
        }
    }
}

impl Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            host: a.host + b.host,
            device: a.device + b.device,
            combined: a.combined + b.combined,
        })
    }
}

impl Figures {
    /// Those for MC/DC only if there is any.
    pub fn columns(&self) -> &'static [Column] {
        if (self.host.mcdc + self.device.mcdc).count > 0 { &COLUMNS } else { &COLUMNS[..4] }
    }
}
