//! The `devshadow` command's calls, answered with [`Ir`].

use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_common::ir::{IrContents, IrTools, Outline, Rewriting, Rewritten, Side};

use super::ir::Ir;
use crate::ir::target;
use crate::llvm::exit_on_fatal_error;

struct Tools;

pub fn ir_tools() -> &'static dyn IrTools {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(exit_on_fatal_error);
    devshadow_common::logging::start("plugin", |line| eprint!("{line}"));
    &Tools
}

/// The command has its own copy of Rust's standard library, which cannot catch our panics.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    outcome.unwrap_or_else(|payload| Err(Diagnostic::from_panic(&*payload)))
}

impl IrTools for Tools {
    fn outline(&self, name: &str, bytes: &[u8]) -> Result<Outline> {
        guarded(|| {
            let ir = Ir::skim(name, bytes)?;
            Ok(Outline {
                side: ir.side(),
                source: ir.source(),
                arch: ir.arch(),
                expects_device_code: ir.expects_device_code(),
                has_cuid: ir.has_cuid(),
            })
        })
    }

    fn contents(&self, name: &str, bytes: &[u8]) -> Result<IrContents> {
        guarded(|| {
            let ir = Ir::skim(name, bytes)?;
            let triple = ir.triple();
            let contents = match (ir.side(), target::language(&triple)) {
                // What clang registers is in the bodies of its functions.
                (Side::Host, _) if ir.expects_device_code() => {
                    Ir::parse(name, bytes, true)?.host_contents().map(IrContents::Host)
                }
                (Side::Host, _) => ir.host_contents().map(IrContents::Host),
                (_, Some(language)) => {
                    let arch =
                        ir.arch().or(triple.starts_with("spirv").then(|| target::SPIRV.into()));
                    ir.device_contents().map(|contents| IrContents::Device {
                        language,
                        arch,
                        contents,
                    })
                }
                (_, None) => fail!(
                    "this is GPU code for `{triple}`, which is neither CUDA nor HIP";
                    "give IR for `nvptx64-nvidia-cuda` or `amdgcn-amd-amdhsa`"
                ),
            };
            contents.map_err(|error| Diagnostic::unreadable("cannot read it", &error))
        })
    }

    fn rewrite(&self, task: &Rewriting, said: &mut Vec<Diagnostic>) -> Result<Rewritten> {
        guarded(|| {
            let mut ir = Ir::read(task.name, task.bytes)?;
            if let Some(image) = task.image {
                if ir.side() != Side::Host {
                    let message = "`--image` is for a host module, but this is device code";
                    return Err(Diagnostic::error(message, "give it the host module"));
                }
                if let Err(error) = ir.set_image(image, said) {
                    return Ok(Rewritten::BadImage(error));
                }
            }
            let manifest = ir.rewrite(task.options, task.with_remarks, said)?;
            let bytes = ir.write(task.as_text)?;
            if task.is_last {
                std::mem::forget(ir);
            }
            Ok(Rewritten::Module { bytes, manifest: manifest.map(Box::new) })
        })
    }
}
