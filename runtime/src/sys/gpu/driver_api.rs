//! CUDA's driver API, from the `libcuda` that the program has loaded.
//!
//! It has no last error to disturb, and a thread's context can be put back exactly.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use devshadow_formats::manifest::Language;

use super::*;
use crate::sys::loader::{Late, Library, late_functions};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct RawContext(pub usize);

impl RawContext {
    pub const CURRENT: Self = Self(0);
}

late_functions! {
    ERROR_STRING = c"cuGetErrorString"(i32, &mut *const c_char);
    DEVICE_COUNT = c"cuDeviceGetCount"(&mut i32);
    DEVICE_ATTRIBUTE = c"cuDeviceGetAttribute"(&mut i32, i32, i32);
    PRIMARY_STATE = c"cuDevicePrimaryCtxGetState"(i32, &mut u32, &mut i32);
    PRIMARY_RETAIN = c"cuDevicePrimaryCtxRetain"(&mut RawContext, i32);
    PRIMARY_RELEASE = c"cuDevicePrimaryCtxRelease_v2"(i32);
    CURRENT = c"cuCtxGetCurrent"(&mut RawContext);
    CURRENT_DEVICE = c"cuCtxGetDevice"(&mut i32);
    CONTEXT_ID = c"cuCtxGetId"(RawContext, &mut u64);
    PUSH = c"cuCtxPushCurrent_v2"(RawContext);
    POP = c"cuCtxPopCurrent_v2"(&mut RawContext);
    WAIT_FOR_CONTEXT = c"cuCtxSynchronize"();
    RECORD_CONTEXT = c"cuCtxRecordEvent"(RawContext, usize);
    CREATE_EVENT = c"cuEventCreate"(&mut usize, u32);
    QUERY_EVENT = c"cuEventQuery"(usize);
    DESTROY_EVENT = c"cuEventDestroy_v2"(usize);
    CREATE_STREAM = c"cuStreamCreate"(&mut Stream, u32);
    DESTROY_STREAM = c"cuStreamDestroy_v2"(Stream);
    WAIT_FOR_STREAM = c"cuStreamSynchronize"(Stream);
    CONTEXT_OF_STREAM = c"cuStreamGetCtx"(Stream, &mut RawContext);
    GREEN_CONTEXT_OF_STREAM = c"cuStreamGetGreenCtx"(Stream, &mut usize);
    CONTEXT_OF_GREEN = c"cuCtxFromGreenCtx"(&mut RawContext, usize);
    GET_LIMIT = c"cuCtxGetLimit"(&mut usize, i32);
    SET_LIMIT = c"cuCtxSetLimit"(i32, usize);
    IS_CAPTURING = c"cuStreamIsCapturing"(Stream, &mut i32);
    EXCHANGE_CAPTURE_MODE = c"cuThreadExchangeStreamCaptureMode"(&mut i32);
    ALLOCATE = c"cuMemAlloc_v2"(&mut Address, usize);
    FREE = c"cuMemFree_v2"(Address);
    FREE_PINNED = c"cuMemFreeHost"(Address);
    POINTER_ATTRIBUTE = c"cuPointerGetAttribute"(&mut u64, i32, Address);
    COPY = c"cuMemcpyAsync"(Address, Address, usize, Stream);
    FILL = c"cuMemsetD8Async"(Address, u8, usize, Stream);
    WRITE_VALUE = c"cuStreamWriteValue32_v2"(Stream, Address, u32, u32);
    STREAM_ID = c"cuStreamGetId"(Stream, &mut u64);
    FUNCTION_NAME = c"cuFuncGetName"(&mut *const c_char, usize);
    KERNEL_NAME = c"cuKernelGetName"(&mut *const c_char, usize);
    PIN = c"cuMemHostRegister_v2"(Address, usize, u32);
    UNPIN = c"cuMemHostUnregister"(Address);
    ADDRESS_ON_DEVICE = c"cuMemHostGetDevicePointer_v2"(&mut Address, Address, u32);
    LOAD_MODULE = c"cuModuleLoadData"(&mut usize, *const c_char);
    UNLOAD_MODULE = c"cuModuleUnload"(usize);
    LOAD_LIBRARY = c"cuLibraryLoadData"(&mut usize, *const c_char, usize, usize, u32, usize, usize, u32);
    UNLOAD_LIBRARY = c"cuLibraryUnload"(usize);
    MODULE_GLOBAL = c"cuModuleGetGlobal_v2"(&mut Address, &mut usize, usize, *const c_char);
    LIBRARY_GLOBAL = c"cuLibraryGetGlobal"(&mut Address, &mut usize, usize, *const c_char);
    LIBRARY_MANAGED = c"cuLibraryGetManaged"(&mut Address, &mut usize, usize, *const c_char);
    MODULE_FUNCTION = c"cuModuleGetFunction"(&mut usize, usize, *const c_char);
    LIBRARY_KERNEL = c"cuLibraryGetKernel"(&mut usize, usize, *const c_char);
    LAUNCH = c"cuLaunchKernel"(usize, u32, u32, u32, u32, u32, u32, u32, Stream, *const &usize, usize);
}

static IS_FOUND: AtomicBool = AtomicBool::new(false);

const NOT_FOUND: i32 = 500;

/// Gives the function's status. Allocates nothing.
macro_rules! status {
    ($function:ident $arguments:tt) => {
        // SAFETY: the signature is the driver's, and each host pointer comes from a reference.
        match $function.get() { Some(function) => unsafe { function $arguments }, None => NOT_FOUND }
    };
}

macro_rules! call {
    ($function:ident $arguments:tt) => {
        match $function.get() {
            Some(_) => check(status!($function $arguments)),
            None => Err(lacking("CUDA driver", &$function.name.to_string_lossy())),
        }
    };
}

fn check(status: i32) -> Result {
    if status == 0 {
        return Ok(());
    }
    let mut text = ptr::null();
    status!(ERROR_STRING(status, &mut text));
    Err(failure(Language::Cuda, status, text))
}

/// A driver for CUDA 12 or later.
#[derive(Clone, Copy)]
pub struct Driver(());

/// An event that completes when all that a context was doing is done.
#[derive(Clone, Copy)]
pub struct Marker(usize);

impl Driver {
    /// Never loads it, and never starts it.
    pub fn find() -> Option<Self> {
        Self::known().or_else(|| {
            bind(Library::loaded(c"libcuda.so.1")?);
            IS_FOUND.store(CONTEXT_ID.get().is_some(), Ordering::Release);
            Self::known()
        })
    }

    pub fn known() -> Option<Self> {
        IS_FOUND.load(Ordering::Acquire).then_some(Self(()))
    }

    /// Whether the program started it, and is now exiting.
    pub fn has_shut_down(self) -> bool {
        const DEINITIALIZED: i32 = 4;
        status!(DEVICE_COUNT(&mut 0)) == DEINITIALIZED
    }

    /// Loads `ptx` as the same kind of image, unloads `old`, and gives the new handle.
    pub fn replace(self, old: Image, ptx: &CStr) -> Result<usize> {
        let mut new = 0;
        // A library would be compiled only at its first launch, too late to keep the old one.
        call!(LOAD_MODULE(&mut new, ptx.as_ptr()))?;
        match old {
            Image::Module(old) => _ = status!(UNLOAD_MODULE(old)),
            Image::Library(old) => {
                status!(UNLOAD_MODULE(new));
                call!(LOAD_LIBRARY(&mut new, ptx.as_ptr(), 0, 0, 0, 0, 0, 0))?;
                status!(UNLOAD_LIBRARY(old));
            }
        }
        Ok(new)
    }

    /// Such as 90 for `sm_90`.
    pub fn architecture(self, device: i32) -> Result<u32> {
        const MAJOR: i32 = 75;
        const MINOR: i32 = 76;
        let (mut major, mut minor) = (0, 0);
        call!(DEVICE_ATTRIBUTE(&mut major, MAJOR, device))?;
        call!(DEVICE_ATTRIBUTE(&mut minor, MINOR, device))?;
        Ok((major * 10 + minor) as u32)
    }

    /// A number that no other context has had, not even this one before a reset. Fails with the status.
    pub fn identity(self, context: RawContext) -> std::result::Result<u64, i32> {
        let mut identity = 0;
        match status!(CONTEXT_ID(context, &mut identity)) {
            0 => Ok(identity),
            status => Err(status),
        }
    }

    pub fn context_of(self, stream: Stream) -> Option<RawContext> {
        let mut context = RawContext::CURRENT;
        let is_known = stream.created().is_some()
            && (status!(CONTEXT_OF_STREAM(stream, &mut context)) == 0
                // CUDA 12's drivers refuse that call for a green context's stream.
                || self.green_context_of(stream).is_none_or(|it| status!(CONTEXT_OF_GREEN(&mut context, it)) == 0));
        if !is_known {
            status!(CURRENT(&mut context));
        }
        (context != RawContext::CURRENT).then_some(context)
    }

    /// A green context is a part of the primary one, and shares its variables.
    pub fn green_context_of(self, stream: Stream) -> Option<usize> {
        let mut green = 0;
        (status!(GREEN_CONTEXT_OF_STREAM(stream, &mut green)) == 0 && green != 0).then_some(green)
    }

    /// Nothing unless it exists.
    pub fn primary(self, device: i32) -> Option<RawContext> {
        let mut is_active = 0;
        status!(PRIMARY_STATE(device, &mut 0, &mut is_active));
        let context = (is_active != 0).then(|| self.start_primary(device).ok())??;
        status!(PRIMARY_RELEASE(device));
        Some(context)
    }

    /// Makes it, and keeps it as the CUDA runtime would.
    pub fn start_primary(self, device: i32) -> Result<RawContext> {
        let mut context = RawContext::CURRENT;
        call!(PRIMARY_RETAIN(&mut context, device)).map(|()| context)
    }

    pub fn with_current<T>(
        self,
        context: RawContext,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        call!(PUSH(context))?;
        let outcome = work();
        status!(POP(&mut RawContext(0)));
        outcome
    }

    /// From CUDA 12.3 on. A launch takes a module's function or a library's kernel.
    pub fn name_of(self, handle: usize) -> Option<CString> {
        let mut name = ptr::null();
        let is_known = status!(FUNCTION_NAME(&mut name, handle)) == 0
            || status!(KERNEL_NAME(&mut name, handle)) == 0;
        copy_of_name(name).filter(|_| is_known)
    }

    /// A number that no other allocation has had.
    pub fn buffer_at(self, address: Address) -> Option<u64> {
        const BUFFER_ID: i32 = 7;
        let mut identity = 0;
        (status!(POINTER_ATTRIBUTE(&mut identity, BUFFER_ID, address)) == 0).then_some(identity)
    }

    pub fn free_pinned(self, address: Address) -> Result {
        call!(FREE_PINNED(address))
    }

    /// From CUDA 12.5 on.
    pub fn can_mark(self) -> bool {
        RECORD_CONTEXT.get().is_some()
    }

    /// Marks the current context's work so far. This breaks any capture that is going on in it.
    pub fn mark(self) -> Result<Marker> {
        const WITHOUT_TIMING: u32 = 2;
        let (mut event, context) = (0, self.context_of(Stream::DEFAULT));
        call!(CREATE_EVENT(&mut event, WITHOUT_TIMING))?;
        call!(RECORD_CONTEXT(context.unwrap_or(RawContext::CURRENT), event))
            .inspect_err(|_| Marker(event).destroy())?;
        Ok(Marker(event))
    }
}

impl Marker {
    /// After a fault nothing more will run, so that counts as done.
    pub fn is_done(self) -> bool {
        const NOT_READY: i32 = 600;
        status!(QUERY_EVENT(self.0)) != NOT_READY
    }

    pub fn destroy(self) {
        status!(DESTROY_EVENT(self.0));
    }
}

impl Calls for Driver {
    fn language(&self) -> Language {
        Language::Cuda
    }

    fn has_pending_error(&self) -> bool {
        false
    }

    /// With no context it is the first, as for the runtime.
    fn current_device(&self) -> Result<i32> {
        let mut device = 0;
        status!(CURRENT_DEVICE(&mut device));
        Ok(device)
    }

    fn device_count(&self) -> Result<i32> {
        let mut count = 0;
        call!(DEVICE_COUNT(&mut count)).map(|()| count)
    }

    fn set_device(&self, _: i32) -> Result {
        Err(lacking("CUDA driver", "a current device apart from a context"))
    }

    fn wait_for_device(&self) -> Result {
        call!(WAIT_FOR_CONTEXT())
    }

    fn wait_for(&self, stream: Stream) -> Result {
        call!(WAIT_FOR_STREAM(stream))
    }

    fn is_capturing(&self, stream: Stream) -> bool {
        let mut capture = 0;
        means_capturing(status!(IS_CAPTURING(stream, &mut capture)), capture)
    }

    fn exchange_capture_mode(&self, mode: &mut i32) -> Result {
        call!(EXCHANGE_CAPTURE_MODE(mode))
    }

    fn stack_limit(&self) -> Result<usize> {
        let mut bytes = 0;
        call!(GET_LIMIT(&mut bytes, STACK_LIMIT)).map(|()| bytes)
    }

    fn set_stack_limit(&self, bytes: usize) -> Result {
        call!(SET_LIMIT(STACK_LIMIT, bytes))
    }

    fn create_stream(&self) -> Result<Stream> {
        let mut stream = Stream::DEFAULT;
        call!(CREATE_STREAM(&mut stream, STREAM_NON_BLOCKING)).map(|()| stream)
    }

    fn destroy_stream(&self, stream: Stream) -> Result {
        call!(DESTROY_STREAM(stream))
    }

    fn allocate(&self, size: usize) -> Result<Address> {
        let mut address = 0;
        call!(ALLOCATE(&mut address, size)).map(|()| address)
    }

    fn free(&self, address: Address) -> Result {
        call!(FREE(address))
    }

    fn start_copy(&self, to: Address, from: Address, size: usize, stream: Stream) -> Result {
        call!(COPY(to, from, size, stream))
    }

    fn start_zeroing(&self, to: Address, size: usize, stream: Stream) -> Result {
        call!(FILL(to, 0, size, stream))
    }

    fn start_write(&self, to: Address, value: u32, stream: Stream) -> Result {
        call!(WRITE_VALUE(stream, to, value, 0))
    }

    fn stream_identity(&self, stream: Stream) -> Result<u64> {
        let mut identity = 0;
        call!(STREAM_ID(stream, &mut identity)).map(|()| identity)
    }

    fn pin(&self, host: Address, size: usize) -> Result {
        call!(PIN(host, size, HOST_PORTABLE_AND_MAPPED))
    }

    fn unpin(&self, host: Address) -> Result {
        call!(UNPIN(host))
    }

    fn address_on_device(&self, host: Address) -> Result<Address> {
        let mut address = 0;
        call!(ADDRESS_ON_DEVICE(&mut address, host, 0)).map(|()| address)
    }

    fn address_in(&self, image: Image, symbol: &CStr, is_managed: bool) -> Result<Address> {
        let (mut address, name) = (0, symbol.as_ptr());
        match image {
            Image::Module(it) => call!(MODULE_GLOBAL(&mut address, &mut 0, it, name)),
            Image::Library(it) if is_managed => {
                call!(LIBRARY_MANAGED(&mut address, &mut 0, it, name))
            }
            Image::Library(it) => call!(LIBRARY_GLOBAL(&mut address, &mut 0, it, name)),
        }?;
        Ok(address)
    }

    fn launch_in(&self, image: Image, kernel: &CStr, launch: &Launch) -> Result {
        let mut function = 0;
        match image {
            Image::Module(it) => call!(MODULE_FUNCTION(&mut function, it, kernel.as_ptr())),
            Image::Library(it) => call!(LIBRARY_KERNEL(&mut function, it, kernel.as_ptr())),
        }?;
        let &Launch { blocks, threads, ref arguments, stream } = launch;
        call!(LAUNCH(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments.as_ptr(), 0))
    }
}
