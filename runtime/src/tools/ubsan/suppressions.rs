//! Matching a kernel's finding against UBSan's suppression file.
//!
//! The runtime finds a function and a binary by the caller's address, which a kernel does not have.

use std::path::PathBuf;

use devshadow_formats::finding::Site;

use crate::findings::suppressions::{matches, names, patterns};

/// `binaries` are those that the finding may come from. As for host code, nothing suppresses a fatal check.
pub fn cover(suppressions: &str, check: &str, site: &Site, binaries: &[PathBuf]) -> bool {
    let names = names(site);
    let is_covered = |pattern: &str| {
        let is_binary = |path: &PathBuf| matches(pattern, &path.to_string_lossy());
        names.iter().any(|name| matches(pattern, name))
            || !binaries.is_empty() && binaries.iter().all(is_binary)
    };
    !site.is_fatal && patterns(suppressions, check).any(is_covered)
}
