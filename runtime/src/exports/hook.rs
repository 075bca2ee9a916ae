//! From a call that a hook has seen to the event that it is.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::abi::Status;
use devshadow_formats::dump::stream::Moment;

use super::event::{Call, Event};
use super::{launches, memory};
use crate::events::images::{self, Loaded};
use crate::events::{checkpoint, context, fatal, hidden, last_read, launch, stack, synchronize};
use crate::gpu::Context;
use crate::lifecycle::{Owner, Scope};
use crate::state::{self, Shared, settings};
use crate::sys::error::warn;
use crate::sys::gpu::{Image, STACK_LIMIT, Stream};
use crate::sys::memory::LoadedImage;
use crate::sys::{self, contained, exit_status, loader, thread};
use crate::tool;

/// Does what the event calls for, around the call of the real function.
///
/// # Safety
/// The event's addresses must be those that the program gave to that function.
#[inline]
pub unsafe fn intercept(event: &Event, real: impl FnOnce() -> Status) -> Status {
    if event.call.is_launch() {
        // SAFETY: the caller's promise.
        return unsafe { launches::intercept(event, real) };
    }
    if let Call::Memory(call) = event.call {
        // SAFETY: the caller's promise.
        return unsafe { memory::intercept(event, call, real) };
    }
    if let Call::Wait(wait) = event.call {
        let (status, is_due) = synchronize::around(wait, real);
        if is_due {
            contained(|| event.mode().run(|| checkpoint::take(wait)));
        }
        if status == 0
            && hidden::is_allowed_for()
            && !event.is_under_runtime
            && !thread::mode().is_own_call
        {
            // The program may be waiting for a launch that we have not seen.
            contained(|| launch::prepare(event.runtime(), Stream::DEFAULT));
        }
        return status;
    }
    // Whatever goes wrong here, the program's call is made, once.
    let (mut real, mut status, outside) = (Some(real), 0, thread::mode());
    let mut call = || {
        status = real.take().map_or(status, |real| outside.run(real));
        status
    };
    if !state::is_forked_child() {
        // SAFETY: the caller's promise.
        contained(|| event.mode().run(|| unsafe { around(event, &mut call) }));
    }
    call()
}

/// For `_exit` and its like. The child of a `vfork` may be the caller, so that is asked first.
pub fn ending() {
    if state::has_launched() {
        contained(|| {
            sys::fatal::die_if_signalled();
            hidden::assume();
            _ = last_read::run(Moment::Exit, &Scope::All);
        });
    }
}

/// The same where the program gives a status. Returns the one to end with.
pub fn exiting(status: Status) -> Status {
    ending();
    exit_status::in_place_of(status)
}

unsafe fn around(event: &Event, call: &mut dyn FnMut() -> Status) {
    let capture = |stream: Stream| stream.created().unwrap_or_else(thread::id);
    let image = |handle, is_library| {
        if is_library { Image::Library(handle) } else { Image::Module(handle) }
    };
    let reset = |device, call| {
        let language = event.runtime().language;
        hidden::assume();
        context::end(Context::primary(language, device), &Scope::Device(language, device), call);
    };
    match event.call {
        Call::Configure(stream) => launch::before(event.runtime(), stream),
        Call::LaunchesAreHidden => hidden::expect(event.is_hip),
        Call::SetLimit(STACK_LIMIT) if call() == 0 => stack::was_set(),
        Call::GetKernel if call() == 0 && state::has_units() => {
            launch::prepare(event.runtime(), Stream::DEFAULT)
        }
        Call::SaveOnSignal { save, is_loaded } => fatal::set_saver(save, is_loaded),
        Call::StartCapture(stream) => {
            if stack::growth().is_some() {
                // A new stack limit would break the capture.
                launch::prepare(event.runtime(), stream);
            }
            let was_capturing = Shared.with(|ledger| ledger.has_capture(capture(stream)));
            Shared.start_capture(capture(stream), settings::timeout());
            if call() != 0 && !was_capturing {
                Shared.with(|ledger| ledger.end_capture(capture(stream)));
            }
        }
        Call::EndCapture(stream) => {
            call();
            Shared.with(|ledger| ledger.end_capture(capture(stream)));
        }
        Call::Load { out, image: address, is_library } if call() == 0 => {
            // SAFETY: the driver has just read the image, and written the handle.
            let (handle, memory) = unsafe { (*(out as *const usize), LoadedImage::at(address)) };
            let (bytes, is_wrapped) = (memory.contents(), memory.address() != address);
            let replaced = bytes.as_ref().ok().filter(|_| !is_wrapped).and_then(|bytes| {
                tool::all().find_map(|tool| tool.replace_image(image(handle, is_library), bytes))
            });
            let (handle, bytes) =
                replaced.as_ref().map_or((handle, bytes), |(new, ptx)| (*new, Ok(ptx.to_bytes())));
            // SAFETY: as above.
            unsafe { *(out as *mut usize) = handle };
            images::load(Loaded {
                image: image(handle, is_library),
                bytes,
                file: loader::file_at(memory.address()),
                is_wrapped,
                hip: event.runtime().hip,
            });
        }
        Call::LoadFile { out, path, is_library } if call() == 0 => {
            // SAFETY: the driver has just opened the path, and written the handle.
            let (handle, path) = unsafe { (*(out as *const usize), CStr::from_ptr(path as _)) };
            let (image, hip) = (image(handle, is_library), event.runtime().hip);
            match std::fs::read(OsStr::from_bytes(path.to_bytes())) {
                Ok(bytes) => images::load(Loaded {
                    image,
                    bytes: Ok(&bytes),
                    file: None,
                    is_wrapped: false,
                    hip,
                }),
                Err(error) => warn(format_args!("any variables in {path:?} are left out: {error}")),
            }
        }
        Call::Unload { handle, is_library } => images::unload(image(handle, is_library)),
        Call::ResetCurrent => {
            if let Some(device) = event.runtime().device_of(Stream::DEFAULT) {
                reset(device, call);
            }
        }
        Call::Collect => {
            hidden::assume();
            last_read::collect();
        }
        Call::Reset(device) => reset(device, call),
        Call::Retain(device) if call() == 0 => context::retained(device),
        Call::Release(device) => _ = context::release(device, call),
        Call::Destroy(raw) => _ = context::destroy(raw, call),
        _ => {}
    }
}
