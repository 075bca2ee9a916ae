//! LLVM's coverage mapping of one function, opened as far as the regions in the function's own file.

use crate::cursor::Cursor;
use crate::{Error, Result};

const WHAT: &str = "coverage mapping";

/// A header's low two bits are a counter's kind. If they are zero, the rest may say what else it is.
const SKIPPED_HEADER: u64 = 2 << 3;
const BRANCH_HEADER: u64 = 4 << 3;
const DECISION_HEADER: u64 = 5 << 3;
const CONDITION_HEADER: u64 = 6 << 3;
const GAP_FLAG: u64 = 1 << 31;
const END_OF_LINE: u64 = u32::MAX as u64;

/// A line and a column.
pub type Position = (u64, u64);

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    /// The list of files and the counter expressions.
    head: Vec<u8>,
    pub regions: Vec<Region>,
    /// The regions of macro expansions.
    tail: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Its header, and the numbers that go with that.
    what: Vec<u64>,
    pub start: Position,
    pub end: Position,
    pub is_gap: bool,
}

impl Region {
    /// The preprocessor left it out, or it is blank.
    pub fn is_skipped(&self) -> bool {
        self.what == [SKIPPED_HEADER]
    }

    pub fn has_count(&self) -> bool {
        self.what[0] == 0 || self.what[0] & 3 != 0
    }

    pub fn has_no_counter(&self) -> bool {
        self.what[0] & 3 == 0
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// This region's count, over the span of another.
    pub fn over(&self, span: &Self) -> Self {
        Self { what: self.what.clone(), ..span.clone() }
    }
}

impl Mapping {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(WHAT, bytes);
        for numbers_in_each in [1, 2] {
            for _ in 0..cursor.uleb128()?.saturating_mul(numbers_in_each) {
                cursor.uleb128()?;
            }
        }
        let head = bytes[..bytes.len() - cursor.rest().len()].to_vec();
        let regions = regions_of_a_file(&mut cursor)?;
        Ok(Self { head, regions, tail: cursor.rest().to_vec() })
    }

    /// How many ways through its decisions MC/DC tells apart. Each has a bit in the profile.
    pub fn test_vectors(&self) -> Result<u64> {
        let (mut cursor, mut regions) = (Cursor::new(WHAT, &self.tail), self.regions.clone());
        while !cursor.rest().is_empty() {
            regions.extend(regions_of_a_file(&mut cursor)?);
        }
        let decisions = regions.iter().filter(|region| region.what[0] == DECISION_HEADER);
        Ok(decisions.map(|decision| decision.what[1]).max().unwrap_or(0))
    }

    pub fn encode(mut self) -> Vec<u8> {
        encode_regions(self.regions, &mut self.head);
        [self.head, self.tail].concat()
    }
}

/// An encoded mapping, less the branches that its macros have in the files that are not wanted.
pub fn without_branches(encoded: &[u8], is_wanted: impl Fn(usize) -> bool) -> Result<Vec<u8>> {
    let (mapping, mut files) = (Mapping::decode(encoded)?, Cursor::new(WHAT, encoded));
    let (count, _own) = (files.uleb128()?, files.uleb128()?);
    let mut bytes = encoded[..encoded.len() - mapping.tail.len()].to_vec();
    let mut tail = Cursor::new(WHAT, &mapping.tail);
    for _ in 1..count {
        let before = tail.rest();
        let mut regions = regions_of_a_file(&mut tail)?;
        if is_wanted(files.uleb128()? as usize) {
            bytes.extend(&before[..before.len() - tail.rest().len()]);
        } else {
            regions.retain(|region| region.what[0] != BRANCH_HEADER);
            encode_regions(regions, &mut bytes);
        }
    }
    Ok(bytes)
}

fn encode_regions(mut regions: Vec<Region>, bytes: &mut Vec<u8>) {
    regions.sort_by_key(|region| region.start);
    let mut numbers = vec![regions.len() as u64];
    let mut line = 0;
    for Region { what, start, end, is_gap } in regions {
        let (column, end_column) = match end.1 {
            END_OF_LINE if start.1 == 1 && !is_gap => (0, 0),
            end_column => {
                (start.1, end_column.min(GAP_FLAG - 1) | if is_gap { GAP_FLAG } else { 0 })
            }
        };
        numbers.extend(what.into_iter().chain([
            start.0 - line,
            column,
            end.0 - start.0,
            end_column,
        ]));
        line = start.0;
    }
    for number in numbers {
        leb128::write::unsigned(bytes, number).expect("a vector takes every write");
    }
}

fn regions_of_a_file(cursor: &mut Cursor) -> Result<Vec<Region>> {
    let (mut regions, mut line) = (Vec::new(), 0);
    for _ in 0..cursor.uleb128()? {
        let mut what = vec![cursor.uleb128()?];
        let numbers = match what[0] {
            BRANCH_HEADER | DECISION_HEADER => 2,
            CONDITION_HEADER => 5,
            header if header & 7 == 0 && header > CONDITION_HEADER => {
                return Err(Error::corrupt(WHAT, "it has a region of an unknown kind"));
            }
            _ => 0,
        };
        for _ in 0..numbers {
            what.push(cursor.uleb128()?);
        }
        let mut field = || cursor.uleb128().map(|number| number & END_OF_LINE);
        line += field()?;
        let (column, lines, end_column) = (field()?, field()?, field()?);
        let (column, end_column, is_gap) = match (column, end_column) {
            (0, 0) => (1, END_OF_LINE, false),
            _ => (column, end_column & !GAP_FLAG, end_column & GAP_FLAG != 0),
        };
        regions.push(Region {
            what,
            start: (line, column),
            end: (line + lines, end_column),
            is_gap,
        });
    }
    Ok(regions)
}
