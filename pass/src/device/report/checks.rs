//! A module's checks, from the moment that a tool adds them until they are lowered.

use devshadow_formats::finding::Site;
use devshadow_formats::manifest::Language;

use super::check::Check;
use super::lower;
use crate::job::Context;
use crate::llvm::{Global, Value};

#[derive(Default)]
pub struct Checks {
    /// By a placeholder's number.
    sites: Vec<Site>,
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
        Check::add_before(place, [suspect, failed], self.sites.len(), operands);
        self.sites.push(site);
        self.expect();
    }

    /// Runs when the code is final. Returns the mailbox's variable, unless a library has brought it.
    pub fn lower(self, cx: &Context, language: Language) -> Option<Global> {
        self.is_used.then(|| lower::all(cx.module, language, cx.job, &self.sites))?
    }
}
