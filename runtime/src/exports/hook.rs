//! From a call that a hook has seen to the event that it is.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::abi::Status;
use devshadow_formats::dump::stream::Moment;
use devshadow_formats::manifest::Language;

use super::launches;
use crate::events::checkpoint::{self, Wait};
use crate::events::images::{self, Loaded};
use crate::events::launch::{self, Runtime};
use crate::events::watch::Launch;
use crate::events::{context, fatal, hidden, last_read, stack};
use crate::gpu::Context;
use crate::lifecycle::{Owner, Scope};
use crate::state::{self, Shared, settings};
use crate::sys::error::warn;
use crate::sys::gpu::{GetDevice, GetName, Hip, Image, Kernel, RawContext, STACK_LIMIT, Stream};
use crate::sys::memory::LoadedImage;
use crate::sys::thread::{self, Errand};
use crate::sys::{self, Address, contained, exit_status, loader};

/// Copies of the library from different releases pass these to each other, so any change to
/// this or to [`Event`] but a new last variant needs a new name for `__devshadow_event`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Call {
    Launch(Launch),
    /// With the address of a `cudaLaunchConfig_t`, or of the driver's or HIP's like it.
    LaunchAsConfigured(Kernel, Address),
    /// An array of one launch for each device, as the runtime takes it or as the driver does.
    LaunchEach {
        list: Address,
        count: u32,
        has_stubs: bool,
    },
    /// A kernel is added to a graph, and will run on the current device.
    AddKernel,
    /// A wrapper from the first release tells of a launch, and of nothing about it.
    UnseenLaunch,
    /// The start of a `<<<…>>>` launch, which no project's own `--wrap` hides.
    Configure(Stream),
    /// A project's own `--wrap` has taken the place of one of our launch wrappers.
    LaunchesAreHidden,
    StartCapture(Stream),
    EndCapture(Stream),
    /// `out` gets the handle.
    Load {
        out: Address,
        image: Address,
        is_library: bool,
    },
    LoadFile {
        out: Address,
        path: Address,
        is_library: bool,
    },
    Unload {
        handle: usize,
        is_library: bool,
    },
    ResetCurrent,
    Reset(i32),
    Retain(i32),
    Release(i32),
    Destroy(RawContext),
    /// The process ends or is replaced, and runs no exit handler.
    End,
    Wait(Wait),
    /// The profile runtime is about to write its counters out, or to reset them.
    UseCounters,
    /// The same as `End`, with the program's status. The event's status is the one to end with.
    Exit(Status),
    /// With which limit it is.
    SetLimit(i32),
    /// The program asks for a kernel's handle, with which it may launch where we cannot see.
    GetKernel,
    /// A binary's profile runtime has started, or is done. The function writes its profile.
    Profile {
        write: extern "C" fn(),
        is_loaded: bool,
    },
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Event {
    pub call: Call,
    pub is_hip: bool,
    /// The hook is in front of CUDA's driver, where the CUDA runtime's calls arrive too.
    pub is_under_runtime: bool,
    /// The function that the hook stands for.
    pub real: Address,
    pub get_device: GetDevice,
    pub get_name: GetName,
    pub is_per_thread: bool,
}

/// Whether a hook with this name is in front of HIP.
pub const fn is_hip(name: &str) -> bool {
    matches!(name.as_bytes(), [b'h', b'i', b'p', ..] | [b'_', b'_', b'h', ..] | [b'_', b'Z', ..])
}

/// Whether stream zero is the thread's own for a function with this name.
pub const fn is_per_thread(name: &str) -> bool {
    matches!(name.as_bytes(), [.., b'_', b'p', b't', b's', b'z'] | [.., b'_', b's', b'p', b't'])
}

impl Event {
    pub(super) fn runtime(&self) -> Runtime {
        let language = if self.is_hip { Language::Hip } else { Language::Cuda };
        let hip = self.is_hip.then(|| Hip::near(self.get_device.address().unwrap_or(self.real)));
        let &Self { get_device, get_name, is_under_runtime: is_driver, .. } = self;
        Runtime { language, get_device, get_name, hip: hip.flatten(), is_driver }
    }

    pub(super) fn errand(&self) -> Errand {
        let before = thread::errand();
        Errand { is_under_runtime: before.is_under_runtime || self.is_under_runtime, ..before }
    }
}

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
    if let Call::Wait(wait) = event.call {
        let (status, is_due) = checkpoint::is_due_after(wait, real);
        if is_due {
            contained(|| event.errand().run(|| checkpoint::take(wait)));
        }
        if status == 0
            && state::has_checks()
            && !event.is_under_runtime
            && !thread::errand().is_own_call
        {
            // The program may be waiting for a launch that we have not seen.
            contained(|| launch::prepare(event.runtime(), Stream::DEFAULT));
        }
        return status;
    }
    // Whatever goes wrong here, the program's call is made, once.
    let (mut real, mut status, outside) = (Some(real), 0, thread::errand());
    let mut call = || {
        status = real.take().map_or(status, |real| outside.run(real));
        status
    };
    if !state::is_forked_child() {
        // SAFETY: the caller's promise.
        contained(|| event.errand().run(|| unsafe { around(event, &mut call) }));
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
        Call::Profile { write, is_loaded } => fatal::profile(write, is_loaded),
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
            images::load(Loaded {
                image: image(handle, is_library),
                bytes: memory.contents(),
                file: loader::file_at(memory.address()),
                is_wrapped: memory.address() != address,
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
        Call::UseCounters => {
            hidden::assume();
            last_read::take_counts();
        }
        Call::Reset(device) => reset(device, call),
        Call::Retain(device) if call() == 0 => context::retained(device),
        Call::Release(device) => _ = context::release(device, call),
        Call::Destroy(raw) => _ = context::destroy(raw, call),
        _ => {}
    }
}
