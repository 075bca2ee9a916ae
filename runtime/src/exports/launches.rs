//! The launches in a call that a hook has seen.

use devshadow_formats::abi::{Dim3, Status};

use super::event::{Call, Event};
use crate::events::launch;
use crate::events::watch::{self, Launch};
use crate::state;
use crate::sys::gpu::{Kernel, Stream};
use crate::sys::thread::{self, ThreadMode};
use crate::sys::{Address, contained};

/// # Safety
/// The event's addresses must be those that the program gave to the real function.
#[inline]
pub(super) unsafe fn intercept(event: &Event, real: impl FnOnce() -> Status) -> Status {
    if state::has_units() || state::wants_launches() {
        contained(|| {
            if let Call::AddKernel = event.call {
                launch::before(event.runtime(), Stream::DEFAULT);
            }
            // SAFETY: the caller's promise.
            unsafe {
                for_each(event, |it| {
                    launch::before(event.runtime(), it.stream);
                    if it.kernel == Kernel::Graph {
                        launch::before_graph(event.runtime(), it.stream);
                    }
                })
            }
        });
    }
    // SAFETY: as above.
    if state::wants_launches() { unsafe { watched(event, real) } } else { real() }
}

/// Where a launch passes two hooks, or a callback makes one, only the outermost is told of.
unsafe fn watched(event: &Event, real: impl FnOnce() -> Status) -> Status {
    let outside = thread::mode();
    if outside.is_watching || outside.is_own_launch || state::is_forked_child() {
        return real();
    }
    let (ours, mut all) = (ThreadMode { is_watching: true, ..event.mode() }, Vec::new());
    contained(|| {
        // SAFETY: the caller's promise.
        ours.run(|| unsafe { for_each(event, |it| all.extend(watch::before(event.runtime(), it))) })
    });
    let status = ThreadMode { is_watching: true, ..outside }.run(real);
    contained(|| ours.run(|| all.into_iter().for_each(|it| it.after(status))));
    status
}

#[inline]
unsafe fn for_each(event: &Event, mut visit: impl FnMut(Launch)) {
    const STREAM_IN_CONFIG: usize = 32;
    const LISTED_SIZE: usize = 56;
    let mut visit = |launch: Launch| match launch.stream {
        Stream::DEFAULT if event.is_per_thread => {
            visit(Launch { stream: Stream::PER_THREAD, ..launch })
        }
        _ => visit(launch),
    };
    // SAFETY: the structures are the program's, and each has a grid, a block and a stream there.
    let read = |kernel, shape: Address, stream: Address| unsafe {
        let [grid, block] = *(shape as *const [Dim3; 2]);
        Launch { kernel, grid, block, stream: *(stream as *const Stream), is_described: true }
    };
    match event.call {
        Call::Launch(launch) => visit(launch),
        Call::LaunchAsConfigured(kernel, config @ 1..) => {
            visit(read(kernel, config, config + STREAM_IN_CONFIG))
        }
        Call::LaunchEach { list: list @ 1.., count, has_stubs } => {
            for listed in (0..count as usize).map(|index| list + index * LISTED_SIZE) {
                // SAFETY: each starts with its kernel.
                let kernel = unsafe { *(listed as *const Address) };
                let (kernel, stream) = if has_stubs {
                    (Kernel::Stub(kernel), 48)
                } else {
                    (Kernel::Handle(kernel), 40)
                };
                visit(read(kernel, listed + 8, listed + stream));
            }
        }
        _ => {}
    }
}
