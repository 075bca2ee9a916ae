//! What happens at each call from LLVM. No panic gets past this file.

use std::panic::{self, AssertUnwindSafe};

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_common::logging;
use devshadow_common::options::Options;

use crate::job::Job;
use crate::llvm::plugin::{self, Hooks};
use crate::llvm::{Global, Module};
use crate::pipeline::Session;
use crate::tools;

plugin::export!(Plugin, super::command::ir_tools);

/// The session starts with the first pass, where there is a module to report errors on.
#[derive(Default)]
struct Plugin {
    session: Option<Session>,
    failed: bool,
}

impl Hooks for Plugin {
    fn before_pass(&mut self, module: Module, pass: &str, parameters: &[u8]) -> bool {
        self.step(module, |session| {
            session.before_pass(module, &options(session, parameters)?, pass)
        })
    }

    fn simplify(&mut self, function: Global) -> bool {
        self.session.as_ref().is_some_and(Session::wants_to_simplify)
            && self.step(function.module(), |session| Ok(session.simplify(function)))
    }

    fn after_inlining(&mut self, module: Module, parameters: &[u8]) -> bool {
        self.step(module, |session| {
            Ok(session.after_inlining(module, &options(session, parameters)?))
        })
    }

    fn finish(&mut self, module: Module, parameters: &[u8]) {
        self.step(module, |session| {
            session.finish(module, &options(session, parameters)?).map(drop)
        });
    }
}

impl Plugin {
    /// Runs one step and reports what it has to say. After an error no more steps run.
    fn step<T: Default>(
        &mut self,
        module: Module,
        step: impl FnOnce(&mut Session) -> Result<T>,
    ) -> T {
        if self.failed {
            return T::default();
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            step(self.session.get_or_insert_with(|| {
                logging::start("plugin", |line| eprint!("{line}"));
                Session::new(Job::of_this_process(), tools::ALL, module.remarks_enabled())
            }))
        }));
        let said = self.session.as_mut().map(Session::take_diagnostics);
        for diagnostic in said.unwrap_or_default() {
            module.report(&diagnostic);
        }
        let outcome = outcome.unwrap_or_else(|payload| Err(Diagnostic::from_panic(&*payload)));
        outcome.unwrap_or_else(|error| {
            self.failed = true;
            if !self.session.as_ref().is_some_and(Session::is_under_clang) {
                // `opt` exits at the first error and would leave an empty output behind.
                plugin::remove_unfinished_outputs();
            }
            module.report(&error);
            T::default()
        })
    }
}

/// The parameters in `devshadow<…>` if there are any, else the options of the environment and the command line.
fn options(session: &Session, parameters: &[u8]) -> Result<Options> {
    Options::parse(if parameters.is_empty() { session.ambient_options() } else { parameters })
}
