//! A module's checks, from the moment that a tool adds them until they are lowered.

use devshadow_formats::finding::Site;
use devshadow_formats::manifest::Language;

use super::check::Check;
use super::lower::{self, Added};
use crate::job::Context;
use crate::llvm::{Global, Value};

#[derive(Default)]
pub struct Checks {
    added: Added,
    is_used: bool,
}

impl Checks {
    /// Gives the unit a mailbox even if it gets no check, so that all its architectures have one.
    pub fn expect(&mut self) {
        self.is_used = true;
    }

    pub fn is_used(&self) -> bool {
        self.is_used
    }

    /// Reports `site` with `operands` if `failed` holds before `place`. `suspect` holds whenever
    /// `failed` does, and may be cheaper. The operands are integers of up to 64 bits.
    pub fn add(
        &mut self,
        place: Value,
        [suspect, failed]: [Value; 2],
        site: Site,
        operands: &[Value],
    ) {
        Check::add_before(place, [suspect, failed], self.added.sites.len(), operands);
        self.added.sites.push(site);
        self.expect();
    }

    /// Has `function` look at each failure of this tool's checks, for tests that are too slow to make
    /// inline. It is `{ i1, [4 x i64] } ([4 x i64])`: whether to report, and with which operands.
    pub fn review(&mut self, tool: &str, function: Global) {
        self.added.reviews.insert(tool.into(), function);
    }

    /// No pass will see the checks that are added from now on.
    pub fn note_last_pass(&mut self) {
        self.added.first_late = self.added.sites.len();
    }

    /// Runs when the code is final. Returns the mailbox's variable, unless a library has brought it.
    pub fn lower(self, cx: &Context, language: Language) -> Option<Global> {
        self.is_used.then(|| lower::all(cx.module, language, cx.job, &self.added))?
    }
}
