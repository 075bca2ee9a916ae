//! The device side of `--sanitize=address`: each access is held to the object that its pointer comes from.
//!
//! It runs on optimised code, so that it checks the accesses that remain and hinders no pass.
//! `formats/src/bounds.rs` has the directory in which a kernel finds the bounds of allocations.
//!
//! | Module      | Job                                                      |
//! |-------------|----------------------------------------------------------|
//! | `ptx`       | Reading the accesses in inline assembly                  |
//! | `accesses`  | What each instruction reads and writes                   |
//! | `ranges`    | What limits a thread's indices                           |
//! | `origins`   | Which object or pointer each address is derived from     |
//! | `helpers`   | The device functions that ask the directory              |
//! | `bounds`    | The code that gives an address its offset and its limit  |
//! | `arguments` | Bounds that follow a pointer into a call                 |
//! | `placement` | Where a look-up costs least                              |
//! | `sites`     | How a report names an access                             |
//! | `clusters`  | One test for accesses at constant distances              |

mod accesses;
mod arguments;
mod bounds;
mod clusters;
mod helpers;
mod origins;
mod placement;
mod ptx;
mod ranges;
mod sites;

use std::collections::HashSet;

use devshadow_common::diagnostic::Result;
use devshadow_common::options::Options;
use devshadow_formats::bounds::TOOL;
use devshadow_formats::manifest::Language;

use self::arguments::Variants;
use self::bounds::Locator;
use self::helpers::Helpers;
use self::sites::Sites;
use crate::device::report::Checks;
use crate::ir::slots;
use crate::job::Context;
use crate::llvm::{Global, Module, version};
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
        version::need_sanitizer()?;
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
        let functions = |module: Module| {
            let is_users =
                |it: &Global| !it.is_declaration() && !it.name_starts_with("__devshadow_");
            Vec::from_iter(module.functions().into_iter().filter(is_users))
        };
        for function in functions(cx.module) {
            function.erase_unreachable_blocks();
            slots::promote(function, |load| load.pointer_space().is_some());
        }
        let variants = Variants::make(cx, &functions(cx.module));
        let (mut helpers, mut sites) = (Helpers::new(cx, self.0), Sites::new(cx));
        let bounded = cx.module.largest_blocks();
        let (mut total, mut unchecked) = (0, Vec::new());
        for function in functions(cx.module) {
            let threads = bounded.get(&function).copied().flatten();
            ranges::promise(
                function,
                threads.filter(|it| (1..=1024).contains(it)).map(|it| it as u32),
            );
            let own = HashSet::from_iter(function.instructions());
            let (all, mut left) = accesses::of(function);
            total += all.len() + left.len();
            let mut locator = Locator::new(function, variants.given(function), &mut helpers);
            left.extend(clusters::check(function, all, &mut locator, &mut sites, checks));
            variants.pass(function, &mut locator);
            unchecked.extend(left.into_iter().map(|it| sites.place(it)));
            helpers.settle(function, &own);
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
