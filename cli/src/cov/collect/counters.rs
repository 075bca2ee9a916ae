//! The counters of all the processes of a run, added up for each binary.
//!
//! LLVM's own merge goes by a function's name alone, and gives two programs' `main` one count.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use devshadow_formats::hash;
use devshadow_formats::raw_profile::RawProfile;

use super::binary::Binary;
use crate::files;
use crate::report::{InFile, Result};

#[derive(Clone, Default)]
pub struct Counters {
    pub values: Vec<u64>,
    /// A bit for each test vector of MC/DC.
    pub bitmap: Vec<u8>,
}

/// By the hashes of a function's name and shape.
pub type OfBinary = HashMap<(u64, u64), Counters>;

/// What a profile tells of the binary that wrote it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Writer {
    build_id: Vec<u8>,
    names: u64,
}

#[derive(Default)]
pub struct Profiles(HashMap<Writer, OfBinary>);

impl Counters {
    pub fn add(&mut self, values: impl ExactSizeIterator<Item = u64>, bitmap: &[u8]) {
        self.values.resize(self.values.len().max(values.len()), 0);
        self.bitmap.resize(self.bitmap.len().max(bitmap.len()), 0);
        self.values.iter_mut().zip(values).for_each(|(sum, it)| *sum = sum.wrapping_add(it));
        self.bitmap.iter_mut().zip(bitmap).for_each(|(bits, it)| *bits |= it);
    }
}

impl Writer {
    pub fn of(binary: &Binary) -> Self {
        Self { build_id: binary.build_id.clone(), names: hash(&binary.names) }
    }

    fn may_be(&self, other: &Self) -> bool {
        let lacks_id = self.build_id.is_empty() || other.build_id.is_empty();
        self.names == other.names && (lacks_id || self.build_id == other.build_id)
    }
}

impl Profiles {
    pub fn add(&mut self, path: &Path) -> Result {
        let bytes = files::read(path)?;
        let profile = RawProfile::decode(&bytes).in_file(&files::label(path))?;
        let writer = Writer { build_id: profile.build_id.into(), names: hash(profile.names) };
        let all = self.0.entry(writer).or_default();
        for function in &profile.functions {
            let counters = all.entry((function.name_hash, function.hash)).or_default();
            counters.add(function.counters(), function.bitmap);
        }
        Ok(())
    }

    pub fn of(&self, binary: &Writer) -> Option<OfBinary> {
        let mut own = self.0.iter().filter(|(writer, _)| writer.may_be(binary)).map(|it| it.1);
        let mut all = own.next()?.clone();
        for (&key, Counters { values, bitmap }) in own.flatten() {
            all.entry(key).or_default().add(values.iter().copied(), bitmap);
        }
        Some(all)
    }

    pub fn has_one_of_none(&self, binaries: &HashSet<Writer>) -> bool {
        self.0.keys().any(|writer| !binaries.iter().any(|binary| writer.may_be(binary)))
    }
}
