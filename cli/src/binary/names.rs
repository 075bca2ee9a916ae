//! Which of the device's names the host's read-only data holds.
//!
//! A registration passes the name as a string, so a host that lacks the string
//! cannot register the variable.

use std::collections::{BTreeSet, HashMap};

use aho_corasick::{AhoCorasickBuilder, AhoCorasickKind};
use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::Name;

use super::Image;

/// For each name that is there, whether it stands on its own. A linker may store one string as the end of another.
pub struct HeldNames(HashMap<Name, bool>);

impl HeldNames {
    pub fn find(images: &[Image], text: &[&[u8]]) -> Result<Self, Diagnostic> {
        let symbols = images
            .iter()
            .flat_map(|image| &image.code)
            .flat_map(|(_, contents)| &contents.variables);
        let names: Vec<_> =
            symbols.map(|symbol| &symbol.name).collect::<BTreeSet<_>>().into_iter().collect();
        let mut held = HashMap::new();
        if names.is_empty() {
            return Ok(Self(held));
        }
        let searcher = AhoCorasickBuilder::new()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(names.iter().map(|name| name.with_suffix("\0")))
            .map_err(|error| {
                Diagnostic::error(
                    format!("it has too many names to look for: {error}"),
                    "give its objects one by one",
                )
            })?;
        for text in text {
            for found in searcher.find_overlapping_iter(text) {
                let is_whole = text[..found.start()].last().is_none_or(|&before| before == 0);
                *held.entry(names[found.pattern()].clone()).or_default() |= is_whole;
            }
        }
        Ok(Self(held))
    }

    pub fn may_hold(&self, name: &Name) -> bool {
        self.0.contains_key(name)
    }

    pub fn holds_whole(&self, name: &Name) -> bool {
        self.0.get(name) == Some(&true)
    }
}
