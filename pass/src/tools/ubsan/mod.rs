//! The device side of `--sanitize`: from clang's calls of UBSan's handlers to checks of the report service.
//!
//! | Module     | Job                                     |
//! |------------|-----------------------------------------|
//! | `record`   | Reading what clang gives a handler      |
//! | `half`     | Operands of 16-bit floating-point types |
//! | `pointers` | Cheaper tests of pointers               |
//! | `handlers` | From clang's form of a check to ours    |

mod half;
mod handlers;
mod pointers;
mod record;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::options::{Options, Sanitize};
use devshadow_formats::manifest::Language;

use crate::device::report::{self, Checks};
use crate::job::{Context, Files};
use crate::llvm::{Global, version};
use crate::tool::{DevicePass, HostPass, Tool};

pub struct Ubsan;

impl Tool for Ubsan {
    fn name(&self) -> &'static str {
        devshadow_formats::ubsan::TOOL
    }

    fn is_asked_for(&self, options: &Options) -> bool {
        options.sanitize.is_some()
    }

    fn start_on_device(
        &self,
        cx: &mut Context,
        _: Language,
        checks: &mut Checks,
    ) -> Result<Box<dyn DevicePass>> {
        version::need_sanitizer()?;
        let is_blind = cx.options.sanitize == Some(Sanitize::AsGiven);
        if let Some(flag) = cx.job.hosts_sanitizer_flag().filter(|_| is_blind) {
            fail!("the checks in device code were chosen without regard to `{flag}`"; "compile through `devshadow cc --sanitize`, which sees the whole command");
        }
        half::widen(cx.module);
        checks.expect();
        handlers::replace_all(cx, &mut Files::new(cx, &cx.options.sanitize_in), checks)?;
        Ok(Box::new(Self))
    }

    /// Leaves the same files out of a host module as out of the device's.
    fn start_on_host(&self, cx: &mut Context) -> Option<Box<dyn HostPass>> {
        if self.is_asked_for(cx.options) {
            half::widen(cx.module);
            handlers::drop_unwanted(cx.module, &mut Files::new(cx, &cx.options.sanitize_in));
        }
        None
    }
}

impl DevicePass for Ubsan {
    fn simplify(&self, function: Global) -> bool {
        function.instructions().fold(false, |has_changed, it| {
            has_changed | (pointers::settle_if_known(it) || pointers::test_alignment_of_base(it))
        })
    }

    fn has_work(&self) -> bool {
        true
    }

    fn finish(&mut self, cx: &mut Context, _: &mut Checks) -> Result<Vec<Global>> {
        for function in cx.module.functions() {
            while self.simplify(function) | report::erase_needless(function) {}
        }
        pointers::lower(cx.module);
        Ok(Vec::new())
    }
}
