//! The host side of `--sanitize=address`. `formats/src/bounds.rs` has the directory that kernels read.
//!
//! | Module        | Job                                                          |
//! |---------------|--------------------------------------------------------------|
//! | `tree`        | Which entries of a directory a range of addresses takes      |
//! | `directories` | Writing those entries to each context, at the right moment   |
//! | `blocks`      | What is allocated and what was freed, with where that was    |
//! | `report`      | Judging a finding by the blocks, and wording it              |
//! | `heap`        | Following the program's allocations, and holding memory back |

mod blocks;
mod directories;
mod heap;
mod report;
mod tree;

use devshadow_formats::bounds::{DIRECTORY_ROLE, TOOL};
use devshadow_formats::environment::Sighting;
use devshadow_formats::finding::Finding;

use crate::gpu::{self, Context};
use crate::reach::route::Route;
use crate::state::{self, Unit};
use crate::sys::error::Result;
use crate::sys::gpu::Stream;
use crate::tool::{Memory, Tool};

pub struct Address;

/// Each file of a PyTorch extension offers the same pool, and the first offer stands.
#[derive(Default)]
enum Pool {
    #[default]
    Absent,
    Offered(extern "C" fn() -> bool),
    Followed,
}

fn follow_pool() {
    let take = |pool: &mut Pool| match *pool {
        Pool::Offered(follow) => {
            *pool = Pool::Followed;
            Some(follow)
        }
        _ => None,
    };
    if let Some(follow) = state::with_own(take).filter(|follow| !follow()) {
        state::with_own(|pool| *pool = Pool::Offered(follow));
    }
}

impl Tool for Address {
    fn name(&self) -> &'static str {
        TOOL
    }

    fn roles(&self) -> &'static [&'static str] {
        &[DIRECTORY_ROLE]
    }

    fn load(&self, _: &Unit) {
        heap::turn_on();
    }

    fn connect(&self, unit: &Unit, route: &Route, context: Context) -> Result {
        let (Some(index), gpu) = (unit.with_role(DIRECTORY_ROLE), route.gpu()) else {
            return Ok(());
        };
        follow_pool();
        gpu::within(gpu, context, Stream::DEFAULT, || {
            let (variable, root) = (route.address(index)?, directories::open(gpu, context)?);
            gpu::aside(gpu, |stream| gpu::write(gpu, variable, &root.to_le_bytes(), stream))
        })
    }

    fn before_launch(&self, stream: Stream) {
        if heap::is_on() {
            directories::before_launch(stream);
        }
    }

    fn follows_memory(&self) -> Option<&'static dyn Memory> {
        heap::is_on().then_some(&heap::Heap)
    }

    fn follows_pools(&self) -> Option<&'static dyn Memory> {
        Some(&heap::Heap)
    }

    fn offer_pool(&self, follow: extern "C" fn() -> bool) {
        state::with_own(|pool| {
            if let Pool::Absent = pool {
                *pool = Pool::Offered(follow);
            }
        });
    }

    fn is_false(&self, finding: &Finding) -> bool {
        report::is_false(finding)
    }

    fn report(&self, finding: &Finding, sighting: Sighting) {
        report::print(finding, sighting);
    }

    fn end_context(&self, context: Context) {
        blocks::with(|it| it.end_context(context));
        directories::end_context(context);
    }
}
