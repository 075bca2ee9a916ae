//! From a call that allocates or frees memory to the tool that follows those.

use std::ffi::c_int;

use devshadow_formats::abi::Status;
use devshadow_formats::manifest::Language;

use super::event::{Event, MemoryCall};
use super::forward::forward;
use crate::events::launch;
use crate::gpu::{Context, Place};
use crate::reach::route;
use crate::state;
use crate::sys::gpu::{Driver, Stream};
use crate::sys::thread::{self, ThreadMode};
use crate::sys::{Address, contained};
use crate::tool::{self, Allocated, Caller, Kind, Memory, Tool};

/// Nothing if no tool wants to know of this thread's calls now.
fn follower(
    of: fn(&'static dyn Tool) -> Option<&'static dyn Memory>,
) -> Option<&'static dyn Memory> {
    let follower = tool::all().find_map(of)?;
    let mode = thread::mode();
    (!mode.is_own_call && !mode.is_allocating && !state::is_forked_child()).then_some(follower)
}

/// Makes the call, maybe with another size or address, maybe twice, or not at all.
///
/// # Safety
/// `call` must describe the event's real function, and `as_given` must call that.
pub(super) unsafe fn intercept(
    event: &Event,
    call: MemoryCall,
    as_given: impl FnOnce() -> Status,
) -> Status {
    let Some(follower) = follower(Tool::follows_memory) else { return as_given() };
    let mut as_given = Some(as_given);
    let mut once = || as_given.take().map_or(0, |it| it());
    // One call can pass a wrapper and then a hook in front of the driver.
    let mode = ThreadMode { is_allocating: true, ..event.mode() };
    // SAFETY: the caller's promise.
    contained(|| mode.run(|| unsafe { follow(follower, event, call, &mut once) }))
        .unwrap_or_else(once)
}

unsafe fn follow(
    follower: &dyn Memory,
    event: &Event,
    call: MemoryCall,
    as_given: &mut dyn FnMut() -> Status,
) -> Status {
    type Real = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> Status;
    // SAFETY: each such function takes its arguments in these registers, and ignores any more.
    let real = |[a, b, c, d, e]: [usize; 5]| unsafe {
        std::mem::transmute::<Address, Real>(event.real)(a, b, c, d, e)
    };
    // SAFETY: the real function has just written the word.
    let word = |at: Address| unsafe { *(at as *const usize) };
    let own = |stream: Stream| {
        if stream == Stream::DEFAULT && event.is_per_thread { Stream::PER_THREAD } else { stream }
    };
    let stream = match call {
        MemoryCall::AllocateInStream(.., stream)
        | MemoryCall::AllocateFromPool(.., stream)
        | MemoryCall::FreeInStream(_, stream) => Some(own(stream)),
        _ => None,
    };
    let context =
        || Some(launch::locate(event.runtime(), stream.unwrap_or(Stream::DEFAULT))?.context);
    let caller = Caller { stream, context: &context };
    let mut has_failed = false;
    let mut attempt = |arguments: [usize; 5], sizes: &dyn Fn() -> [usize; 2]| {
        // An attempt that is made good must leave no error behind.
        let status = real(arguments);
        if std::mem::replace(&mut has_failed, status != 0) && status == 0 {
            event.clear_error.inspect(|clear| _ = clear());
        }
        let [size, reserved] = (status == 0).then(sizes).ok_or(status)?;
        Ok(Allocated { start: word(arguments[0]), size, reserved })
    };
    match call {
        MemoryCall::Allocate(kind, out, size, flags) => {
            follower.allocate(kind, &caller, &mut |pad| {
                attempt([out, pad(size), flags as usize, 0, 0], &|| [size, pad(size)])
            })
        }
        MemoryCall::AllocateInStream(out, size, stream) => {
            follower.allocate(Kind::Stream, &caller, &mut |pad| {
                attempt([out, pad(size), stream.handle(), 0, 0], &|| [size, pad(size)])
            })
        }
        MemoryCall::AllocateFromPool(out, size, pool, stream) => {
            follower.allocate(Kind::Stream, &caller, &mut |pad| {
                attempt([out, pad(size), pool, stream.handle(), 0], &|| [size, pad(size)])
            })
        }
        MemoryCall::AllocatePitched(out, pitch, width, height, element) => {
            follower.allocate(Kind::Device, &caller, &mut |_| {
                attempt([out, pitch, width, height, element as usize], &|| {
                    [word(pitch) * height; 2]
                })
            })
        }
        MemoryCall::Free(kind, address) => {
            follower.free(kind, address, &caller, &mut |it| real([it, 0, 0, 0, 0]))
        }
        MemoryCall::FreeInStream(address, stream) => {
            follower.free(Kind::Stream, address, &caller, &mut |it| {
                real([it, stream.handle(), 0, 0, 0])
            })
        }
        MemoryCall::AskOfPool => {
            follower.settle_pools(&caller);
            as_given()
        }
        after => {
            let status = as_given();
            let add = |kind, start, size| {
                follower.add(kind, Allocated { start, size, reserved: size }, &caller)
            };
            match after {
                _ if status != 0 => {}
                // The structure starts with the address and the pitch.
                MemoryCall::AllocateRows(out, rows) => {
                    add(Kind::Device, word(out), word(out + 8) * rows)
                }
                MemoryCall::Reserve(out, size) => add(Kind::Reserved, word(out), size),
                MemoryCall::Register(start, size) => add(Kind::Registered, start, size),
                MemoryCall::Forget(start) => follower.forget(start),
                // SAFETY: the real function has just written the word.
                MemoryCall::AskWhatIsFree(free @ 1..) => unsafe {
                    *(free as *mut usize) += follower.held_back(&caller)
                },
                MemoryCall::EncodeTensorMap(element, rank, start, lengths, strides) => {
                    let last = |dimension: usize| word(lengths + 8 * dimension).saturating_sub(1);
                    let rows = (1..rank as usize)
                        .map(|it| last(it).saturating_mul(word(strides + 8 * (it - 1))));
                    let row = element_bytes(element).map(|bytes| bytes * word(lengths));
                    row.inspect(|&row| {
                        follower.describe_tensor(start, rows.fold(row, usize::saturating_add))
                    });
                }
                _ => {}
            }
            status
        }
    }
}

/// For a `CUtensorMapDataType`. The later ones are packed.
fn element_bytes(ty: c_int) -> Option<usize> {
    [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4].get(ty as usize).copied()
}

/// For a call of the C API, which no hook has placed.
fn tell(stream: Stream, work: impl FnOnce(&dyn Memory, &Caller)) {
    let context = || {
        let of_cuda =
            Driver::find().and_then(|driver| Place::of(driver, stream)).map(|it| it.context);
        of_cuda.or_else(|| {
            route::without_unit(Language::Hip, |gpu| {
                Ok(Context::primary(Language::Hip, gpu.current_device()?))
            })
            .ok()
        })
    };
    follower(Tool::follows_pools).map(|follower| {
        contained(|| work(follower, &Caller { stream: Some(stream), context: &context }))
    });
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_pool_allocated(start: Address, size: usize, stream: Stream) {
    forward!(devshadow_pool_allocated(start, size, stream));
    tell(stream, |follower, caller| {
        follower.add(Kind::Declared, Allocated { start, size, reserved: size }, caller)
    });
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_pool_freed(start: Address, stream: Stream) {
    forward!(devshadow_pool_freed(start, stream));
    tell(stream, |follower, caller| _ = follower.free(Kind::Declared, start, caller, &mut |_| 0));
}

/// For a pool that gives its memory back by calls that the library may not see.
#[unsafe(no_mangle)]
extern "C" fn __devshadow_pool_released(start: Address, size: usize) {
    forward!(__devshadow_pool_released(start, size));
    tell(Stream::DEFAULT, |follower, _| follower.forget_pool(start..start + size));
}

/// `follow` is to have a pool declare its blocks, and returns false if it is too early for that.
#[unsafe(no_mangle)]
extern "C" fn __devshadow_add_pool(follow: extern "C" fn() -> bool) {
    forward!(__devshadow_add_pool(follow));
    contained(|| tool::all().for_each(|tool| tool.offer_pool(follow)));
}
