//! The pinned packages that `devshadow setup` fetches, and where they go.

use std::path::PathBuf;

use crate::assets;
use crate::report::Result;

/// Packages that are unpacked over each other.
pub struct Bundle {
    pub title: &'static str,
    name: &'static str,
    /// A line for each: its SHA-256, its size and its address.
    list: &'static str,
}

pub struct Package {
    pub sha256: &'static str,
    pub size: u64,
    pub address: &'static str,
}

pub const CLANG_MAJOR: u32 = 22;

pub static CLANG: Bundle =
    Bundle { title: "clang 22 from conda-forge", name: "clang", list: include_str!("clang.txt") };

pub static CUDA: Bundle = Bundle {
    title: "CUDA 13.0 from NVIDIA's packages",
    name: "cuda",
    list: include_str!("cuda.txt"),
};

impl Bundle {
    /// It exists only once it is whole. Releases that pin the same packages share it.
    pub fn folder(&self) -> Result<PathBuf> {
        let digest = devshadow_formats::hash(self.list);
        Ok(assets::cache_of_all_releases()?.join(format!("toolchains/{}-{digest:016x}", self.name)))
    }

    pub fn packages(&self) -> impl Iterator<Item = Package> {
        let read = |line: &'static str| {
            let [sha256, size, address] = Vec::from_iter(line.split_whitespace())[..] else {
                return None;
            };
            Some(Package { sha256, size: size.parse().ok()?, address })
        };
        self.list.lines().map(move |line| read(line).expect("the list is well formed"))
    }
}

impl Package {
    pub fn file_name(&self) -> &str {
        self.address.rsplit('/').next().unwrap_or_default()
    }
}
