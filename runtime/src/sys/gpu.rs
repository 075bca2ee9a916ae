//! Calls into CUDA or HIP, through a unit's table of functions.

use std::ffi::{CStr, c_void};
use std::ptr;

use devshadow_formats::abi::{self, Api, Dim3};
use devshadow_formats::manifest::Language;

use crate::error::{Error, Result, Status};

/// On the device or the host; only the GPU runtime looks behind it.
pub type Address = usize;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Stream(usize);

impl Stream {
    pub const DEFAULT: Self = Self(0);

    /// `cudaStreamPerThread` and `hipStreamPerThread`: another stream on each thread.
    pub fn is_per_thread(self) -> bool {
        self.0 == 2
    }

    fn raw(self) -> abi::Stream {
        self.0 as abi::Stream
    }
}

#[derive(Clone, Copy)]
pub struct Gpu<'a> {
    api: &'a Api,
    language: Language,
}

// The numbers are the same in both runtimes.
const DIRECTION_FROM_POINTERS: i32 = 4;
const STREAM_NON_BLOCKING: u32 = 1;
const CAPTURE_RELAXED: i32 = 2;
const HOST_PORTABLE_AND_MAPPED: u32 = 1 | 2;
const ALREADY_PINNED: abi::Status = 712;

/// Calls a function of the table, and gives its status.
macro_rules! status {
    ($gpu:ident.$function:ident($($argument:expr),*)) => {
        match $gpu.api.$function {
            // SAFETY: the signature is the runtime's, and each host pointer comes from a reference.
            Some(function) => Ok(unsafe { function($($argument),*) }),
            None => Err(Error::new(Status::Gpu, format!("the {} runtime that is linked lacks `{}`", $gpu.language, stringify!($function)))),
        }
    };
}

macro_rules! call {
    ($gpu:ident.$function:ident $arguments:tt) => {
        status!($gpu.$function $arguments).and_then(|status| $gpu.check(status))
    };
}

fn pointer(address: Address) -> *mut c_void {
    address as *mut c_void
}

impl<'a> Gpu<'a> {
    pub(super) fn new(api: &'a Api, language: Language) -> Self {
        Self { api, language }
    }

    /// A failure of ours is taken back out of the thread's last error.
    fn check(self, status: abi::Status) -> Result {
        if status == 0 {
            return Ok(());
        }
        let text = status!(self.get_error_string(status))?;
        // SAFETY: the runtime returns a static string.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
        let text = text.unwrap_or_default().to_string_lossy();
        _ = status!(self.get_last_error());
        Err(Error::new(Status::Gpu, format!("{text} ({} error {status})", self.language)))
    }

    pub fn language(self) -> Language {
        self.language
    }

    pub fn has_pending_error(self) -> bool {
        status!(self.peek_at_last_error()).is_ok_and(|status| status != 0)
    }

    pub fn device_count(self) -> Result<i32> {
        let mut count = 0;
        call!(self.get_device_count(&raw mut count)).map(|()| count)
    }

    pub fn current_device(self) -> Result<i32> {
        let mut device = 0;
        call!(self.get_device(&raw mut device)).map(|()| device)
    }

    /// On CUDA 12 and later this makes a context on the device.
    pub fn set_device(self, device: i32) -> Result {
        call!(self.set_device(device))
    }

    pub fn wait_for_device(self) -> Result {
        call!(self.device_synchronize())
    }

    pub fn wait_for(self, stream: Stream) -> Result {
        call!(self.stream_synchronize(stream.raw()))
    }

    pub fn symbol_address(self, shadow: Address) -> Result<Address> {
        let mut address = ptr::null_mut();
        call!(self.get_symbol_address(&raw mut address, pointer(shadow)))
            .map(|()| address as Address)
    }

    pub fn allocate(self, size: usize) -> Result<Address> {
        let mut address = ptr::null_mut();
        call!(self.malloc(&raw mut address, size)).map(|()| address as Address)
    }

    pub fn free(self, address: Address) -> Result {
        call!(self.free(pointer(address)))
    }

    /// Copies are waited for, even after a failure, so none outlives its buffer.
    fn copy(self, to: *mut c_void, from: *const c_void, size: usize, stream: Stream) -> Result {
        let started =
            call!(self.memcpy_async(to, from, size, DIRECTION_FROM_POINTERS, stream.raw()));
        started.and(self.wait_for(stream))
    }

    pub fn read(self, from: Address, out: &mut [u8], stream: Stream) -> Result {
        self.copy(out.as_mut_ptr().cast(), pointer(from), out.len(), stream)
    }

    pub fn write(self, to: Address, bytes: &[u8], stream: Stream) -> Result {
        self.copy(pointer(to), bytes.as_ptr().cast(), bytes.len(), stream)
    }

    pub fn zero(self, to: Address, size: usize, stream: Stream) -> Result {
        call!(self.memset_async(pointer(to), 0, size, stream.raw()))?;
        self.wait_for(stream)
    }

    /// Launches a kernel whose parameters are all 64 bits wide.
    pub fn launch<const N: usize>(
        self,
        kernel: Address,
        blocks: u32,
        threads: u32,
        arguments: [usize; N],
        stream: Stream,
    ) -> Result {
        let mut places =
            arguments.each_ref().map(|argument| ptr::from_ref(argument).cast_mut().cast());
        let (grid, block) = (Dim3(blocks, 1, 1), Dim3(threads, 1, 1));
        call!(self.launch_kernel(
            pointer(kernel),
            grid,
            block,
            places.as_mut_ptr(),
            0,
            stream.raw()
        ))
    }

    /// Runs `work` with a stream that neither waits for the program's nor breaks a capture of them.
    pub fn aside<T>(self, work: impl FnOnce(Stream) -> Result<T>) -> Result<T> {
        let (mut mode, mut stream) = (CAPTURE_RELAXED, ptr::null_mut());
        call!(self.exchange_capture_mode(&raw mut mode))?;
        let outcome = call!(self.stream_create_with_flags(&raw mut stream, STREAM_NON_BLOCKING))
            .and_then(|()| {
                let outcome = work(Stream(stream as usize));
                _ = call!(self.stream_destroy(stream));
                outcome
            });
        call!(self.exchange_capture_mode(&raw mut mode)).and(outcome)
    }

    /// Pins host memory for all devices, if it is not yet. Returns the current device's address for it.
    pub fn pin(self, host: Address, size: usize) -> Result<Address> {
        match status!(self.host_register(pointer(host), size, HOST_PORTABLE_AND_MAPPED))? {
            ALREADY_PINNED => _ = status!(self.get_last_error()),
            status => self.check(status)?,
        }
        let mut address = ptr::null_mut();
        call!(self.host_get_device_pointer(&raw mut address, pointer(host), 0))
            .map(|()| address as Address)
    }

    pub fn unpin(self, host: Address) -> Result {
        call!(self.host_unregister(pointer(host)))
    }
}
