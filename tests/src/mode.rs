//! The ways of building that the tests go through.

use std::{env, fmt};

use devshadow_formats::manifest::Language::{self, Cuda, Hip};

#[derive(Clone, Copy)]
pub struct Mode {
    pub llvm: u32,
    pub language: Language,
    pub cuda: &'static str,
    pub rdc: bool,
    pub new_driver: bool,
}

/// From `DEVSHADOW_TEST_LLVM`, oldest first.
pub fn llvm_versions() -> Vec<u32> {
    let list = env::var("DEVSHADOW_TEST_LLVM")
        .expect("run these tests with scripts/test, which builds what they need");
    let mut versions: Vec<u32> =
        list.split_whitespace().map(|major| major.parse().unwrap()).collect();
    versions.sort_unstable();
    versions
}

impl Mode {
    pub fn all() -> Vec<Self> {
        let mut modes = Vec::new();
        for llvm in llvm_versions() {
            let cuda_13 = (llvm >= 22).then_some((Cuda, "13.0"));
            for (language, cuda) in [(Cuda, "12.6"), (Hip, "12.6")].into_iter().chain(cuda_13) {
                for (rdc, new_driver) in
                    [(false, false), (false, true), (true, false), (true, true)]
                {
                    modes.push(Self { llvm, language, cuda, rdc, new_driver });
                }
            }
        }
        // This driver gives all files without the plugin one module id, which `nvcc -dlink` refuses.
        modes.retain(|it| !(it.llvm >= 23 && it.language == Cuda && it.rdc && !it.new_driver));
        modes
    }

    /// Whether this clang compiles the headers of HIP 5.2, which are the only ones at hand.
    pub fn takes_hips_headers(self) -> bool {
        self.llvm < 23
    }

    pub fn is_newest(self) -> bool {
        llvm_versions().last() == Some(&self.llvm)
    }

    /// The driver that this clang uses unless told otherwise, with the toolkit that all of them take.
    pub fn is_usual(self) -> bool {
        self.cuda == "12.6"
            && self.new_driver == (self.llvm >= if self.language == Cuda { 20 } else { 23 })
    }

    /// Whole-program, in the usual way.
    pub fn is_plain(self) -> bool {
        self.is_usual() && !self.rdc
    }

    /// The one mode for tests that no mode affects.
    pub fn is_main(self) -> bool {
        self.is_plain() && self.is_newest() && self.language == Cuda
    }

    /// Whether the registration differs from every other such mode's. A whole program's is the same under both drivers.
    pub fn is_distinct(self) -> bool {
        self.rdc || Self { cuda: "12.6", ..self }.is_usual()
    }

    /// Each registration on the newest LLVM, and the plain one on the others. Their other registrations
    /// have tests of their own, such as `exposure::oracle`.
    pub fn is_representative(self) -> bool {
        self.is_plain() || self.is_newest() && self.is_distinct()
    }

    pub fn arch(self) -> &'static str {
        if self.language == Cuda { "sm_90" } else { "gfx90a" }
    }

    pub fn second_arch(self) -> &'static str {
        if self.language == Cuda { "sm_80" } else { "gfx1030" }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let language =
            if self.language == Cuda { format!("cuda{}", self.cuda) } else { "hip".into() };
        let (code, driver) =
            (if self.rdc { "rdc" } else { "whole" }, if self.new_driver { "new" } else { "old" });
        write!(out, "clang{}-{language}-{code}-{driver}", self.llvm)
    }
}
