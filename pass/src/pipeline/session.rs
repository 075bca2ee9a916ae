//! One module's way through a pipeline.
//!
//! The optimiser deletes a counter that is only written, so variables are
//! protected before every module pass. The user's pass must still find them by
//! name, so everything that it could notice waits for [`Session::finish`].

use devshadow_common::diagnostic::{Diagnostic, Result};
use devshadow_common::options::Options;
use devshadow_formats::manifest::Language;
use devshadow_formats::manifest::Manifest;

use super::device::Device;
use super::host::Host;
use crate::ir::target::{self, Target};
use crate::job::{Context, Job, Report};
use crate::llvm::{Global, Module};
use crate::tool::Tools;

pub struct Session {
    job: Job,
    tools: Tools,
    report: Report,
    work: Option<Work>,
}

enum Work {
    Device(Box<Device>),
    Host(Box<Host>),
    Nothing,
}

impl Session {
    pub fn new(job: Job, tools: Tools, wants_remarks: bool) -> Self {
        Self { job, tools, report: Report::new(wants_remarks), work: None }
    }

    pub fn is_under_clang(&self) -> bool {
        self.job.is_clang()
    }

    pub fn ambient_options(&self) -> &[u8] {
        &self.job.options
    }

    pub fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        self.report.take()
    }

    /// Returns whether the code of a function has changed.
    pub fn before_pass(&mut self, module: Module, options: &Options, pass: &str) -> Result<bool> {
        match self.enter(module, options)? {
            (Work::Device(device), mut cx) => device.before_pass(&mut cx, pass),
            (Work::Host(host), mut cx) => host.before_pass(&mut cx, pass).map(|()| false),
            (Work::Nothing, _) => Ok(false),
        }
    }

    pub fn wants_to_simplify(&self) -> bool {
        matches!(&self.work, Some(Work::Device(device)) if device.wants_to_simplify())
    }

    /// Runs after each round of LLVM's own simplifications. Returns whether code changed.
    pub fn simplify(&self, function: Global) -> bool {
        matches!(&self.work, Some(Work::Device(device)) if device.simplify(function))
    }

    /// Runs between inlining and loop optimisation. Returns whether code changed.
    pub fn after_inlining(&mut self, module: Module, options: &Options) -> bool {
        let mut cx = Context { module, options, job: &self.job, report: &mut self.report };
        match &mut self.work {
            Some(Work::Device(device)) => device.after_inlining(&mut cx),
            _ => false,
        }
    }

    /// Returns a device module's manifest.
    pub fn finish(&mut self, module: Module, options: &Options) -> Result<Option<Manifest>> {
        match self.enter(module, options)? {
            (Work::Device(device), mut cx) => device.finish(&mut cx),
            (Work::Host(host), mut cx) => host.finish(&mut cx).map(|()| None),
            (Work::Nothing, _) => Ok(None),
        }
    }

    fn enter<'a>(
        &'a mut self,
        module: Module,
        options: &'a Options,
    ) -> Result<(&'a mut Work, Context<'a>)> {
        let mut cx = Context { module, options, job: &self.job, report: &mut self.report };
        if self.work.is_none() {
            target::supply_triple(module);
        }
        let work = match self.work.take() {
            Some(work) => work,
            None => match Target::of(module) {
                _ if cx.job.is_opencl() => Work::Nothing,
                Target::Device(language) => {
                    Work::Device(Device::start(&mut cx, self.tools, language, None)?.into())
                }
                Target::Unsupported(name) => {
                    let language = target::language(&module.triple()).unwrap_or(Language::Cuda);
                    Work::Device(Device::start(&mut cx, self.tools, language, Some(name))?.into())
                }
                Target::Host => Work::Host(Host::start(&mut cx, self.tools)?.into()),
                Target::OtherLanguage => Work::Nothing,
            },
        };
        Ok((self.work.insert(work), cx))
    }
}
