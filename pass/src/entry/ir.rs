//! The rewrite on a module from a file, outside any pipeline.

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_common::ir::HostContents;
use devshadow_common::options::Options;
use devshadow_formats::Name;
use devshadow_formats::host::OffloadEntry;
use devshadow_formats::image::{self, Contents};
use devshadow_formats::manifest::Manifest;

use crate::ir::images;
use crate::ir::target::{self, Side, Target};
use crate::job::{Job, cuid};
use crate::llvm::{Global, OwnedModule, version};
use crate::pipeline::Session;
use crate::tools;
use crate::variables::glue::entries::Entry;
use crate::variables::{glue, register};

pub struct Ir(OwnedModule);

impl Ir {
    /// Reads and verifies text or bitcode. `name` becomes the module's identifier.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        let ir = Self::parse(name, bytes, true)?;
        match ir.0.verify() {
            Ok(()) => Ok(ir),
            Err(why) => {
                fail!("the module fails the verifier: {why}"; "fix the pass that made it; `opt -verify-each` finds which")
            }
        }
    }

    /// Reads enough to list a module's globals, but not to rewrite it.
    pub fn skim(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::parse(name, bytes, false)
    }

    pub(super) fn parse(name: &str, bytes: &[u8], with_bodies: bool) -> Result<Self> {
        let help = format!(
            "this devshadow reads whole `.ll` and `.bc` files from LLVM {} or older",
            version::MAJOR
        );
        let parsed = if image::is_bitcode(bytes) {
            OwnedModule::from_bitcode(name, bytes, with_bodies)
                .map_err(|why| format!("cannot read this bitcode: {why}"))
        } else if bytes.trim_ascii().is_empty() {
            Err("this is empty, not LLVM IR".into())
        } else if bytes.contains(&0) {
            Err("this is not LLVM IR: it is neither bitcode nor UTF-8 text".into())
        } else {
            OwnedModule::from_text(name, bytes)
                .map_err(|why| format!("this is not valid LLVM IR: line {why}"))
        };
        let module = parsed.map_err(|message| Diagnostic::error(message, help))?;
        target::supply_triple(module.module());
        Ok(Self(module))
    }

    pub fn side(&self) -> Side {
        Target::of(self.0.module()).side()
    }

    pub(super) fn triple(&self) -> String {
        self.0.module().triple()
    }

    pub fn source(&self) -> Name {
        self.0.module().source_name()
    }

    /// The processor that its functions are for, if they say.
    pub fn arch(&self) -> Option<String> {
        let mut functions = self.0.module().functions().into_iter();
        functions
            .find_map(|function| function.string_attribute("target-cpu"))
            .map(|cpu| cpu.to_string())
    }

    /// Whether clang made this host module from CUDA or HIP source that has something to register.
    pub fn expects_device_code(&self) -> bool {
        let module = self.0.module();
        glue::Glue::in_module(module).is_some()
            || !register::source::kernel_stubs(module).is_empty()
    }

    /// Whether clang's CUID can be read from the module.
    pub fn has_cuid(&self) -> bool {
        cuid::left_by_clang(self.0.module()).is_some()
    }

    /// Does what the `devshadow` pass does, and returns a device module's manifest.
    pub fn rewrite(
        &mut self,
        options: &Options,
        with_remarks: bool,
        said: &mut Vec<Diagnostic>,
    ) -> Result<Option<Manifest>> {
        said.extend(self.why_it_is_left_alone());
        let mut session = Session::new(Job::default(), tools::ALL, with_remarks);
        let manifest = session.finish(self.0.module(), options);
        said.extend(session.take_diagnostics());
        manifest
    }

    fn why_it_is_left_alone(&self) -> Option<Diagnostic> {
        let (why, help) = match Target::of(self.0.module()) {
            Target::OtherLanguage => (
                "it is OpenMP offload or OpenCL code",
                "use that language's own way to reach a variable",
            ),
            Target::Host if self.triple().is_empty() && !self.expects_device_code() => (
                "it has no target triple, and no kernel that would tell one",
                "if it is device code, add `target triple = \"nvptx64-nvidia-cuda\"` or `\"amdgcn-amd-amdhsa\"`",
            ),
            _ => return None,
        };
        Some(Diagnostic::warning(format!("no variable of this module is exposed: {why}"), help))
    }

    /// Makes a host module carry and register this container of device images.
    pub fn set_image(&mut self, container: &[u8], said: &mut Vec<Diagnostic>) -> Result<()> {
        register::embed::image(self.0.module(), container, said)
    }

    /// Verifies the module first.
    pub fn write(&self, as_text: bool) -> Result<Vec<u8>> {
        match self.0.verify() {
            Ok(()) => Ok(self.0.write(as_text)),
            Err(why) => {
                Err(Diagnostic::from_panic(&format!("the result fails the verifier: {why}")))
            }
        }
    }

    pub fn device_contents(&self) -> devshadow_formats::Result<Contents> {
        images::contents(self.0.module())
    }

    pub fn host_contents(&self) -> devshadow_formats::Result<HostContents> {
        let module = self.0.module();
        let entries = Entry::all(module).into_iter().filter(|entry| !entry.is_kernel());
        let is_text = |global: &Global| {
            global.is_constant()
                && matches!(global.section().as_bytes(), b"" | b".llvm.rodata.offloading")
        };
        let strings = module
            .variables()
            .into_iter()
            .filter(is_text)
            .filter_map(|global| global.initializer()?.as_bytes());
        Ok(HostContents {
            containers: glue::embedded_images(module),
            records: images::records(module, register::RECORD_NAME)?
                .into_iter()
                .map(|(_, record)| record)
                .collect(),
            entries: entries
                .filter_map(|entry| {
                    Some(OffloadEntry { name: entry.symbol()?, size: entry.size() })
                })
                .chain(glue::existing::registered_by_call(module))
                .collect(),
            text: strings.flatten().collect(),
        })
    }
}
