//! A large unit's table of its variables' addresses, which saves asking the GPU runtime for each.
//!
//! The unit's gather kernel takes a source below [`BELOW`] as an offset in the table. The kernel's
//! name ends in a digest of the symbols, so a manifest that has been changed since finds no table.

use std::ops::RangeInclusive;

use crate::little_endian;
use crate::manifest::{Kind, Manifest};

/// Fewer are looked up as fast. With more, the table costs `ptxas` seconds.
const COUNTS: RangeInclusive<usize> = 512..=32768;

pub const BELOW: usize = 8 * *COUNTS.end();

pub struct Table {
    /// The variables that it has, by their places in the manifest.
    pub indices: Vec<usize>,
    /// The end of the gather kernel's name.
    pub suffix: String,
}

impl Table {
    /// The table that is worth having for these variables.
    pub fn planned(manifest: &Manifest) -> Option<Self> {
        let mut indices = Vec::from_iter(0..manifest.variables.len());
        indices.retain(|&index| {
            let variable = &manifest.variables[index];
            variable.kind == Kind::Device
                && !variable.constant
                && !variable.maybe_source
                && variable.role().is_none()
        });
        COUNTS.contains(&indices.len()).then(|| {
            let symbols = Vec::from_iter(indices.iter().map(|&it| &*manifest.variables[it].symbol));
            let digest = little_endian(&md5::compute(symbols.join(" "))[..8]);
            Self { indices, suffix: format!("_{digest:016x}") }
        })
    }

    /// The one that the unit's image has.
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let kernel = manifest.gather.as_ref()?;
        Self::planned(manifest).filter(|table| kernel.ends_with(&table.suffix))
    }
}
