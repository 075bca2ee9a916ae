//! The two ways to a GPU: the runtime API of CUDA or HIP, and CUDA's driver API.

mod driver_api;
mod hip;
mod runtime_api;

use std::ffi::{CStr, CString, c_char};

use devshadow_formats::manifest::Language;

pub use self::driver_api::{Driver, Marker, RawContext};
pub use self::hip::Hip;
pub use self::runtime_api::{GetDevice, GetName, RuntimeApi};
use super::Address;
use super::error::{Error, Result, Status};

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Stream(usize);

impl Stream {
    pub const DEFAULT: Self = Self(0);
    pub const PER_THREAD: Self = Self(2);

    /// `cudaStreamPerThread` and `hipStreamPerThread`: another stream on each thread.
    pub fn is_per_thread(self) -> bool {
        self == Self::PER_THREAD
    }

    pub fn handle(self) -> usize {
        self.0
    }

    /// Its handle; nothing for the default streams, which stand for one of the current context.
    pub fn created(self) -> Option<usize> {
        (self.0 > 2).then_some(self.0)
    }
}

/// Device code that the program, or the CUDA runtime for it, has loaded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Image {
    /// In one context.
    Module(usize),
    /// In every context.
    Library(usize),
}

impl Image {
    pub fn handle(self) -> usize {
        let (Self::Module(handle) | Self::Library(handle)) = self;
        handle
    }
}

/// What the program launches.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Kernel {
    /// A host function that stands for one.
    Stub(Address),
    /// What the driver or HIP gave for a kernel of a loaded image.
    Handle(usize),
    Graph,
}

/// A launch of a kernel whose parameters are all 64 bits wide.
pub struct Launch<'a> {
    pub blocks: u32,
    pub threads: u32,
    pub arguments: [&'a usize; 3],
    pub stream: Stream,
}

// The numbers are the same in all three APIs.
pub const STACK_LIMIT: i32 = 0;
const STREAM_NON_BLOCKING: u32 = 1;
const HOST_PORTABLE_AND_MAPPED: u32 = 1 | 2;

/// What both ways can do, in the calling thread's current context.
pub trait Calls: Sync {
    fn language(&self) -> Language;
    /// Whether the thread has a last error that the program has not asked for yet.
    fn has_pending_error(&self) -> bool;
    /// Starts the GPU runtime, but makes no context.
    fn current_device(&self) -> Result<i32>;
    fn device_count(&self) -> Result<i32>;
    /// On CUDA 12 and later this makes a context on the device.
    fn set_device(&self, device: i32) -> Result;
    fn wait_for_device(&self) -> Result;
    fn wait_for(&self, stream: Stream) -> Result;
    /// Whether a call on `stream` would be captured, or would break a capture.
    fn is_capturing(&self, stream: Stream) -> bool;
    fn exchange_capture_mode(&self, mode: &mut i32) -> Result;
    /// In bytes, for each thread of a kernel whose need is not known.
    fn stack_limit(&self) -> Result<usize>;
    fn set_stack_limit(&self, bytes: usize) -> Result;

    /// A stream that does not wait for the default one.
    fn create_stream(&self) -> Result<Stream>;
    fn destroy_stream(&self, stream: Stream) -> Result;
    fn allocate(&self, size: usize) -> Result<Address>;
    /// This waits for every kernel.
    fn free(&self, address: Address) -> Result;
    fn start_copy(&self, to: Address, from: Address, size: usize, stream: Stream) -> Result;
    fn start_zeroing(&self, to: Address, size: usize, stream: Stream) -> Result;
    /// Has `stream` write a word when all before it is done.
    fn start_write(&self, to: Address, value: u32, stream: Stream) -> Result;
    /// The same for one stream, and different for any other that has work.
    fn stream_identity(&self, stream: Stream) -> Result<u64>;
    /// For all devices.
    fn pin(&self, host: Address, size: usize) -> Result;
    fn unpin(&self, host: Address) -> Result;
    fn address_on_device(&self, host: Address) -> Result<Address>;
    fn address_in(&self, image: Image, symbol: &CStr, is_managed: bool) -> Result<Address>;
    fn launch_in(&self, image: Image, kernel: &CStr, launch: &Launch) -> Result;
}

/// For the result of `StreamIsCapturing`, which fails on the default stream while a blocking one is captured.
fn means_capturing(status: i32, capture: i32) -> bool {
    const WOULD_DEPEND_ON_CAPTURE: i32 = 906;
    status == WOULD_DEPEND_ON_CAPTURE || status == 0 && capture != 0
}

/// `text` is null, or a name that the GPU runtime has just given.
fn copy_of_name(text: *const c_char) -> Option<CString> {
    // SAFETY: as said.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_owned())
}

/// `text` is null, or a static string of the GPU runtime's.
fn failure(language: Language, code: i32, text: *const c_char) -> Error {
    // SAFETY: as said.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    let message = format!("{} ({language} error {code})", text.to_string_lossy());
    Error { code, ..Error::new(Status::Gpu, message) }
}

fn lacking(what: impl std::fmt::Display, function: &str) -> Error {
    Error::new(Status::Gpu, format!("the {what} lacks `{function}`"))
}
