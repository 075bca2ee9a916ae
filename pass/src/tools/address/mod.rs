//! The device side of `--sanitize=address`: each access is held to the object that its pointer comes from.
//!
//! It runs on optimised code, so that it checks the accesses that remain and hinders no pass.
//! `formats/src/bounds.rs` has the directory in which a kernel finds the bounds of allocations.
//!
//! | Module      | Job                                                      |
//! |-------------|----------------------------------------------------------|
//! | `ptx`       | Reading the accesses in inline assembly                  |
//! | `accesses`  | What each instruction reads and writes                   |
//! | `origins`   | Which object or pointer each address is derived from     |
//! | `helpers`   | The device functions that ask the directory              |
//! | `bounds`    | The code that gives an address its offset and its limit  |
//! | `sites`     | How a report names an access                             |
//! | `clusters`  | One test for accesses at constant distances              |

mod accesses;
mod bounds;
mod clusters;
mod helpers;
mod origins;
mod ptx;
mod sites;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::options::Options;
use devshadow_formats::bounds::TOOL;
use devshadow_formats::manifest::Language;

use self::helpers::Helpers;
use self::sites::Sites;
use crate::device::report::Checks;
use crate::job::Context;
use crate::llvm::{Global, version};
use crate::tool::{DevicePass, Tool};

pub struct Address;

impl Tool for Address {
    fn name(&self) -> &'static str {
        TOOL
    }

    fn is_asked_for(&self, options: &Options) -> bool {
        options.checks_addresses
    }

    fn start_on_device(
        &self,
        _: &mut Context,
        language: Language,
        checks: &mut Checks,
    ) -> Result<Box<dyn DevicePass>> {
        if !version::HAS_SANITIZER {
            fail!("checks in device code need clang 19 or later, and this is clang {}", version::MAJOR; "build devshadow for a newer LLVM, and compile with that clang");
        }
        checks.expect();
        Ok(Box::new(OnDevice(language)))
    }
}

struct OnDevice(Language);

impl DevicePass for OnDevice {
    fn has_work(&self) -> bool {
        true
    }

    fn finish(&mut self, cx: &mut Context, checks: &mut Checks) -> Result<Vec<Global>> {
        let mut functions = cx.module.functions();
        functions.retain(|it| !it.is_declaration() && !it.name_starts_with("__devshadow_"));
        let (mut helpers, mut sites) = (Helpers::new(cx, self.0), Sites::new(cx));
        let (mut total, mut unchecked) = (0, Vec::new());
        for function in functions {
            function.erase_unreachable_blocks();
            let (all, mut left) = accesses::of(function);
            total += all.len() + left.len();
            left.extend(clusters::check(function, all, &mut helpers, &mut sites, checks));
            unchecked.extend(left.into_iter().map(|it| sites.place(it)));
            helpers.settle(function);
        }
        let count = unchecked.len();
        unchecked.sort();
        unchecked.dedup();
        for place in unchecked {
            cx.report.remark(|| format!("the address of an access at {place} is not checked"));
        }
        cx.report
            .remark(|| format!("checked the addresses of {} of {total} accesses", total - count));
        Ok(helpers.finish(checks))
    }
}
