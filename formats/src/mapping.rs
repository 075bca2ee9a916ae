//! LLVM's coverage mapping of one function: which counter stands for which stretch of source.

use crate::cursor::Cursor;
use crate::{Error, Result};

const WHAT: &str = "coverage mapping";

/// A header's low two bits are a counter's kind. If they are zero, the rest may say what else it is.
const EXPANSION_FLAG: u64 = 1 << 2;
const SKIPPED_HEADER: u64 = 2 << 3;
const BRANCH_HEADER: u64 = 4 << 3;
const DECISION_HEADER: u64 = 5 << 3;
const CONDITION_HEADER: u64 = 6 << 3;
const GAP_FLAG: u32 = 1 << 31;
const END_OF_LINE: u32 = u32::MAX;

/// A line and a column.
pub type Position = (u32, u32);

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    /// The function's own text comes first, and then each expansion of a macro.
    pub bodies: Vec<Body>,
    expressions: Vec<[Counter; 2]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    /// An index into the unit's file table.
    pub file: usize,
    pub regions: Vec<Region>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub kind: Kind,
    pub start: Position,
    pub end: Position,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Code(Counter),
    /// Space between statements. It gives a count only to the lines that it reaches into.
    Gap(Counter),
    /// The name of a macro, and the body that it expands to.
    Expansion(usize),
    /// The preprocessor or `if constexpr` left it out, or it is blank.
    Skipped,
    /// How often it was true and false. Under MC/DC it is a condition of a decision.
    Branch([Counter; 2], Option<Condition>),
    /// The bits of its test vectors end at `end_bit` of the function's bitmap.
    Decision {
        end_bit: u64,
        conditions: u64,
    },
}

/// Conditions are numbered from 1. Where `next` is 0, the decision is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition {
    pub number: u64,
    /// If true, and if false.
    pub next: [u64; 2],
}

/// Zero, one of the function's counters, or the difference or sum of two others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter(u64);

/// The values of a function's counters and of its expressions' operands.
pub struct Counts<'a> {
    counters: &'a [u64],
    operands: Vec<Option<[u64; 2]>>,
}

impl Counter {
    pub fn is_zero(self) -> bool {
        self.0 & 3 == 0
    }

    fn expression(self) -> Option<usize> {
        (self.0 & 2 != 0).then_some((self.0 >> 2) as usize)
    }
}

impl Counts<'_> {
    /// Racing threads of the host lose increments, so a difference can be below zero. That is none.
    pub fn of(&self, counter: Counter) -> u64 {
        (self.wrapping(counter) as i64).max(0) as u64
    }

    fn wrapping(&self, Counter(counter): Counter) -> u64 {
        let index = (counter >> 2) as usize;
        let operands = || self.operands.get(index).copied().flatten().unwrap_or_default();
        match counter & 3 {
            0 => 0,
            1 => self.counters.get(index).copied().unwrap_or(0),
            2 => operands()[0].wrapping_sub(operands()[1]),
            _ => operands()[0].wrapping_add(operands()[1]),
        }
    }
}

impl Region {
    pub fn counter(&self) -> Option<Counter> {
        match self.kind {
            Kind::Code(counter) | Kind::Gap(counter) => Some(counter),
            _ => None,
        }
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn has_span_of(&self, other: &Self) -> bool {
        (self.start, self.end) == (other.start, other.end)
    }
}

impl Mapping {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(WHAT, bytes);
        let files = list(&mut cursor, Cursor::uleb128)?;
        let expressions = list(&mut cursor, counter_pair)?;
        let body = |file| Ok(Body { file: file as usize, regions: regions(&mut cursor)? });
        let bodies = files.into_iter().map(body).collect::<Result<Vec<_>>>()?;
        if bodies.is_empty() {
            return Err(Error::corrupt(WHAT, "it names no file"));
        }
        Ok(Self { bodies, expressions })
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.bodies.iter().flat_map(|body| &body.regions)
    }

    /// How many ways through its decisions MC/DC tells apart. Each has a bit in the profile.
    pub fn test_vectors(&self) -> u64 {
        let end_bit = |region: &Region| match region.kind {
            Kind::Decision { end_bit, .. } => end_bit,
            _ => 0,
        };
        self.regions().map(end_bit).max().unwrap_or(0)
    }

    /// A long function's expressions nest too deeply for recursion.
    pub fn evaluate<'a>(&self, counters: &'a [u64]) -> Counts<'a> {
        let mut counts = Counts { counters, operands: vec![None; self.expressions.len()] };
        let mut is_seen = vec![false; self.expressions.len()];
        let mut stack = Vec::from_iter(0..self.expressions.len());
        while let Some(&top) = stack.last() {
            if !std::mem::replace(&mut is_seen[top], true) {
                let needed = self.expressions[top].into_iter().filter_map(Counter::expression);
                stack.extend(needed.filter(|&it| is_seen.get(it) == Some(&false)));
            } else {
                counts.operands[top] = Some(self.expressions[top].map(|it| counts.wrapping(it)));
                stack.pop();
            }
        }
        counts
    }

    pub fn encode(mut self) -> Vec<u8> {
        let mut numbers = vec![self.bodies.len() as u64];
        numbers.extend(self.bodies.iter().map(|body| body.file as u64));
        numbers.push(self.expressions.len() as u64);
        numbers.extend(self.expressions.iter().flatten().map(|counter| counter.0));
        for Body { regions, .. } in &mut self.bodies {
            regions.sort_by_key(|region| region.start);
            numbers.push(regions.len() as u64);
            let mut line = 0;
            for region in regions {
                encode_region(region, line, &mut numbers);
                line = region.start.0;
            }
        }
        let mut bytes = Vec::new();
        for number in numbers {
            leb128::write::unsigned(&mut bytes, number).expect("a vector takes every write");
        }
        bytes
    }
}

fn encode_region(&Region { kind, start, end }: &Region, line: u32, numbers: &mut Vec<u64>) {
    match kind {
        Kind::Code(counter) | Kind::Gap(counter) => numbers.push(counter.0),
        Kind::Expansion(body) => numbers.push((body as u64) << 3 | EXPANSION_FLAG),
        Kind::Skipped => numbers.push(SKIPPED_HEADER),
        Kind::Branch([yes, no], None) => numbers.extend([BRANCH_HEADER, yes.0, no.0]),
        Kind::Branch([yes, no], Some(Condition { number, next })) => {
            numbers.extend([CONDITION_HEADER, yes.0, no.0, number, next[0], next[1]])
        }
        Kind::Decision { end_bit, conditions } => {
            numbers.extend([DECISION_HEADER, end_bit, conditions])
        }
    }
    let (column, end_column) = match (kind, start.1, end.1) {
        (Kind::Gap(_), column, end) => (column, end.min(GAP_FLAG - 1) | GAP_FLAG),
        (_, 1, END_OF_LINE) => (0, 0),
        (_, column, end) => (column, end.min(GAP_FLAG - 1)),
    };
    numbers.extend([start.0 - line, column, end.0 - start.0, end_column].map(u64::from));
}

fn list<'a, T>(
    cursor: &mut Cursor<'a>,
    mut item: impl FnMut(&mut Cursor<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..cursor.uleb128()?).map(|_| item(cursor)).collect()
}

fn counter_pair(cursor: &mut Cursor) -> Result<[Counter; 2]> {
    Ok([cursor.uleb128()?, cursor.uleb128()?].map(Counter))
}

fn regions(cursor: &mut Cursor) -> Result<Vec<Region>> {
    let mut line = 0_u32;
    list(cursor, |cursor| {
        let kind = kind(cursor)?;
        let mut field = || cursor.uleb128().map(|number| number as u32);
        line = line.saturating_add(field()?);
        let (column, end_line, end_column) = (field()?, line.saturating_add(field()?), field()?);
        crate::limits::SOURCE_LINES.check(end_line.into())?;
        let (kind, column, end_column) = match (kind, column, end_column) {
            (_, 0, 0) => (kind, 1, END_OF_LINE),
            (Kind::Code(counter), _, GAP_FLAG..) => {
                (Kind::Gap(counter), column, end_column - GAP_FLAG)
            }
            _ => (kind, column, end_column),
        };
        Ok(Region { kind, start: (line, column), end: (end_line, end_column) })
    })
}

fn kind(cursor: &mut Cursor) -> Result<Kind> {
    Ok(match cursor.uleb128()? {
        header if header == 0 || header & 3 != 0 => Kind::Code(Counter(header)),
        header if header & EXPANSION_FLAG != 0 => Kind::Expansion((header >> 3) as usize),
        SKIPPED_HEADER => Kind::Skipped,
        BRANCH_HEADER => Kind::Branch(counter_pair(cursor)?, None),
        DECISION_HEADER => {
            Kind::Decision { end_bit: cursor.uleb128()?, conditions: cursor.uleb128()? }
        }
        CONDITION_HEADER => {
            let (counters, number) = (counter_pair(cursor)?, cursor.uleb128()?);
            let next = [cursor.uleb128()?, cursor.uleb128()?];
            Kind::Branch(counters, Some(Condition { number, next }))
        }
        _ => return Err(Error::corrupt(WHAT, "it has a region of an unknown kind")),
    })
}
