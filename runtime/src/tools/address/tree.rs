//! The shape of one directory, and the changes that the device has not had yet.
//!
//! Entries are numbered through: the root's, and then those of each table.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use devshadow_formats::bounds::*;

/// The root has one chunk, and tables fill the others.
pub const CHUNK_ENTRIES: usize = ROOT_ENTRIES;
const MOST_CHUNKS: usize = 64;

/// A longer range would meet itself in the root.
pub const LONGEST_RANGE: usize = ROOT_ENTRIES << PAGE_BITS >> 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    Entry(Entry),
    /// With the number of its first entry.
    Table(usize),
}

#[derive(Default)]
pub struct Tree {
    /// The table that each such entry leads to.
    links: BTreeMap<usize, usize>,
    tables: usize,
    /// The oldest is reused first, since a queued kernel may still read one.
    spare: VecDeque<usize>,
    pub changes: BTreeMap<usize, Slot>,
}

impl Tree {
    pub fn chunks(&self) -> usize {
        1 + (self.tables * TABLE_ENTRIES).div_ceil(CHUNK_ENTRIES)
    }

    /// The range starts at a multiple of [`GRANULE`], and takes its last granule whole.
    pub fn set(&mut self, range: Range<usize>, entry: Entry) {
        let range = range.start..range.end.next_multiple_of(GRANULE);
        if !range.is_empty() {
            self.fill(0..ROOT_ENTRIES, PAGE_BITS, range, entry);
        }
    }

    fn fill(&mut self, table: Range<usize>, bits: u32, range: Range<usize>, entry: Entry) {
        for piece in range.start >> bits..=(range.end - 1) >> bits {
            let number = table.start + piece % table.len();
            let part = range.start.max(piece << bits)..range.end.min((piece + 1) << bits);
            let is_whole = part.len() == 1 << bits || bits < TABLE_BITS;
            match (!is_whole).then(|| self.table_at(number)).flatten() {
                Some(first) => {
                    self.fill(first..first + TABLE_ENTRIES, bits - TABLE_BITS, part, entry)
                }
                None => {
                    self.unlink(number);
                    self.changes
                        .insert(number, Slot::Entry(if is_whole { entry } else { Entry::UNKNOWN }));
                }
            }
        }
    }

    /// A new table knows nothing, not even what its entry did: streams may write to it in any order.
    fn table_at(&mut self, number: usize) -> Option<usize> {
        if let Some(&first) = self.links.get(&number) {
            return Some(first);
        }
        let first = self.spare.pop_front().or_else(|| {
            let first = CHUNK_ENTRIES + self.tables * TABLE_ENTRIES;
            (first < MOST_CHUNKS * CHUNK_ENTRIES).then(|| self.tables += 1).map(|()| first)
        })?;
        self.changes
            .extend((first..first + TABLE_ENTRIES).map(|it| (it, Slot::Entry(Entry::UNKNOWN))));
        self.changes.insert(number, Slot::Table(first));
        self.links.insert(number, first);
        Some(first)
    }

    fn unlink(&mut self, number: usize) {
        let Some(first) = self.links.remove(&number) else { return };
        while let Some((&inner, _)) = self.links.range(first..first + TABLE_ENTRIES).next() {
            self.unlink(inner);
        }
        self.spare.push_back(first);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `find.ll` does.
    fn find(device: &BTreeMap<usize, Slot>, address: usize) -> Entry {
        let (mut number, mut bits) = ((address >> PAGE_BITS) % ROOT_ENTRIES, PAGE_BITS);
        loop {
            match device.get(&number) {
                Some(&Slot::Table(first)) => {
                    bits -= TABLE_BITS;
                    number = first + (address >> bits) % TABLE_ENTRIES;
                }
                Some(&Slot::Entry(entry)) => return entry,
                None => return Entry::UNKNOWN,
            }
        }
    }

    #[test]
    fn each_live_block_is_found_from_all_of_it_and_tables_are_reused() {
        const BASE: usize = 0x7f00_0000_0000;
        let (mut tree, mut device, mut live) =
            (Tree::default(), BTreeMap::new(), Vec::<Range<usize>>::new());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (start, bits) =
                (BASE + random.usize(..16 << 20) / GRANULE * GRANULE, random.u32(1..24));
            let new = start..start + random.usize(1..1 << bits);
            for old in live.extract_if(.., |it| it.start < new.end && new.start < it.end) {
                tree.set(old, Entry::UNKNOWN);
            }
            tree.set(new.clone(), Entry::block(new.start, new.len(), false));
            live.push(new);
            device.append(&mut tree.changes);
            for it in &live {
                let entry = Entry::block(it.start, it.len(), false);
                assert_eq!(
                    [it.start, random.usize(it.clone()), it.end - 1].map(|at| find(&device, at)),
                    [entry; 3]
                );
                assert!(
                    [it.start - 1, it.end.next_multiple_of(GRANULE)]
                        .iter()
                        .all(|&at| find(&device, at) != entry)
                );
            }
        }
        assert!(tree.tables < 500, "{}", tree.tables);
    }
}
