//! What every step is given: the module, the options, the job, and a place for messages.

use devshadow_common::diagnostic::Diagnostic;
use devshadow_common::options::Options;

use super::Job;
use crate::llvm::Module;

pub struct Context<'a> {
    pub module: Module,
    pub options: &'a Options,
    pub job: &'a Job,
    pub report: &'a mut Report,
}

/// Warnings and remarks. Errors are returned.
pub struct Report {
    wants_remarks: bool,
    said: Vec<Diagnostic>,
}

impl Report {
    pub fn new(wants_remarks: bool) -> Self {
        Self { wants_remarks, said: Vec::new() }
    }

    pub fn take(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.said)
    }

    pub fn warn(&mut self, message: String, help: impl Into<String>) {
        self.said.push(Diagnostic::warning(message, help));
    }

    pub fn remark(&mut self, message: impl FnOnce() -> String) {
        if self.wants_remarks {
            self.said.push(Diagnostic::remark(message()));
        } else {
            log::debug!("{}", message());
        }
    }
}
