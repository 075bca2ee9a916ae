//! The device side of `--sanitize`: from clang's calls of UBSan's handlers to findings.
//!
//! Clang gives each check a branch of its own, which keeps the optimiser from unrolling and costs
//! a GPU dearly. So until the last pass a check is one call of a [`placeholder`], with no branch.
//!
//! | Module        | Job                                                        |
//! |---------------|------------------------------------------------------------|
//! | `placeholder` | A check while it is optimised                              |
//! | `record`      | Reading what clang gives a handler                         |
//! | `half`        | Operands of 16-bit floating-point types                    |
//! | `pointers`    | Cheaper tests of pointers                                  |
//! | `hold`        | From clang's form to placeholders                          |
//! | `loops`       | Testing a loop's checks once, in front of it               |
//! | `copies`      | Leaving those checks to a copy of the loop                 |
//! | `groups`      | Checks that share one branch                               |
//! | `outline`     | Making a large function's checks in functions of their own |
//! | `table`       | The descriptions that go into the image                    |
//! | `lower`       | From placeholders to branches and calls of `report.ll`     |

mod copies;
mod groups;
mod half;
mod hold;
mod loops;
mod lower;
mod outline;
mod placeholder;
mod pointers;
mod record;
mod table;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_common::options::Sanitize;
use devshadow_formats::finding::Site;
use devshadow_formats::manifest::Language;

use self::placeholder::Check;
use crate::invocation::{Context, Files, Job};
use crate::llvm::{Global, Module, version};

pub struct Checks {
    /// By a placeholder's number.
    sites: Vec<Site>,
}

impl Checks {
    /// Must come before the first pass. Nothing unless the options ask for it.
    pub fn take_over(cx: &mut Context) -> Result<Option<Self>> {
        let Some(origin) = cx.options.sanitize else { return Ok(None) };
        if !version::HAS_SANITIZER {
            fail!("checks in device code need clang 19 or later, and this is clang {}", version::MAJOR; "build devshadow for a newer LLVM, and compile with that clang");
        }
        if let Some(flag) = cx.job.hosts_sanitizer_flag().filter(|_| origin == Sanitize::AsGiven) {
            fail!("the checks in device code were chosen without regard to `{flag}`"; "compile through `devshadow cc --sanitize`, which sees the whole command");
        }
        half::widen(cx.module);
        let mut sites = hold::all(cx.module, &mut Files::new(cx, &cx.options.sanitize_in))?;
        let relative =
            sites.iter_mut().filter(|it| it.file().is_some_and(|it| !it.starts_with(b"/")));
        let folder = cx.job.debug_folder().unwrap_or_default();
        relative.for_each(|site| site.folder = folder.clone());
        Ok(Some(Self { sites }))
    }

    /// Runs when the code is final. Returns the mailbox's variable, unless a library has brought it.
    pub fn lower(self, module: Module, language: Language, job: &Job) -> Option<Global> {
        lower::all(module, language, job, &self.sites)
    }
}

/// Leaves the same files out of a host module as out of the device's.
pub fn narrow_on_host(cx: &Context) {
    if cx.options.sanitize.is_some() {
        half::widen(cx.module);
        hold::drop_unwanted(cx.module, &mut Files::new(cx, &cx.options.sanitize_in));
    }
}

/// Deletes the checks that cannot fail. Returns whether code changed.
pub fn simplify(function: Global) -> bool {
    let mut has_changed = false;
    for instruction in function.instructions() {
        has_changed |=
            pointers::settle_if_known(instruction) || pointers::test_alignment_of_base(instruction);
    }
    let needless =
        Vec::from_iter(function.instructions().filter_map(Check::of).filter(Check::cannot_fail));
    needless.iter().for_each(|check| check.call.erase_with_dead_operands());
    has_changed || !needless.is_empty()
}
