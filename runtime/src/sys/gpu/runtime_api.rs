//! The runtime API of CUDA or HIP, through a unit's table of functions.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use devshadow_formats::abi::{self, Api, Dim3};
use devshadow_formats::manifest::Language;

use super::*;

/// `cudaGetDevice` or `hipGetDevice`, as linked where a hook is.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct GetDevice(pub Option<unsafe extern "C" fn(*mut c_int) -> abi::Status>);

impl GetDevice {
    pub fn call(self) -> Option<i32> {
        let (get_device, mut device) = (self.0?, 0);
        // Values are lost if we miss a launch or a reset, so a failure gets a second try.
        // SAFETY: it is the runtime's function.
        (0..2).any(|_| unsafe { get_device(&raw mut device) } == 0).then_some(device)
    }

    pub fn address(self) -> Option<Address> {
        self.0.map(|function| function as Address)
    }
}

/// `cudaFuncGetName`, as linked where a hook is. It came with CUDA 12.3.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct GetName(pub Option<unsafe extern "C" fn(&mut *const c_char, Address) -> abi::Status>);

impl GetName {
    /// It fails only where the launch will, and with the same error.
    pub fn call(self, stub: Address) -> Option<CString> {
        let mut name = ptr::null();
        // SAFETY: it is the runtime's function.
        (unsafe { self.0?(&mut name, stub) } == 0).then(|| copy_of_name(name))?
    }
}

#[derive(Clone, Copy)]
pub struct RuntimeApi<'a> {
    api: &'a Api,
    language: Language,
}

/// Calls a function of the table, and gives its status.
macro_rules! status {
    ($gpu:ident.$function:ident($($argument:expr),*)) => {
        match $gpu.api.$function {
            // SAFETY: the signature is the runtime's, and each host pointer comes from a reference.
            Some(function) => Ok(unsafe { function($($argument),*) }),
            None => Err(lacking(format_args!("{} runtime", $gpu.language), stringify!($function))),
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

impl<'a> RuntimeApi<'a> {
    pub fn new(api: &'a Api, language: Language) -> Self {
        Self { api, language }
    }

    /// A failure of ours is taken back out of the thread's last error.
    fn check(&self, status: abi::Status) -> Result {
        if status == 0 {
            return Ok(());
        }
        let error = failure(self.language, status, status!(self.get_error_string(status))?);
        _ = status!(self.get_last_error());
        Err(error)
    }

    /// The functions that the table lacks, from the library that has the others.
    pub fn hip(&self) -> Option<Hip> {
        let near = GetDevice(self.api.get_device).address();
        near.filter(|_| self.language == Language::Hip).and_then(Hip::near)
    }

    fn only_hips(&self, what: &str) -> Result<Hip> {
        self.hip().ok_or_else(|| lacking(format_args!("{} runtime", self.language), what))
    }

    pub fn symbol_address(&self, shadow: Address) -> Result<Address> {
        let mut address = ptr::null_mut();
        call!(self.get_symbol_address(&raw mut address, pointer(shadow)))?;
        Ok(address as Address)
    }

    pub fn launch(&self, kernel: Address, launch: &Launch) -> Result {
        let (grid, block) = (Dim3(launch.blocks, 1, 1), Dim3(launch.threads, 1, 1));
        let arguments = launch.arguments.as_ptr().cast_mut().cast();
        call!(self.launch_kernel(
            pointer(kernel),
            grid,
            block,
            arguments,
            0,
            pointer(launch.stream.0)
        ))
    }
}

impl Calls for RuntimeApi<'_> {
    fn language(&self) -> Language {
        self.language
    }

    fn has_pending_error(&self) -> bool {
        status!(self.peek_at_last_error()).is_ok_and(|status| status != 0)
    }

    fn current_device(&self) -> Result<i32> {
        if let Some(device) = self.hip().and_then(|hip| hip.device_of(Stream::DEFAULT)) {
            return Ok(device);
        }
        let mut device = 0;
        call!(self.get_device(&raw mut device)).map(|()| device)
    }

    fn device_count(&self) -> Result<i32> {
        let mut count = 0;
        call!(self.get_device_count(&raw mut count)).map(|()| count)
    }

    fn set_device(&self, device: i32) -> Result {
        call!(self.set_device(device))
    }

    fn wait_for_device(&self) -> Result {
        call!(self.device_synchronize())
    }

    fn wait_for(&self, stream: Stream) -> Result {
        call!(self.stream_synchronize(pointer(stream.0)))
    }

    fn is_capturing(&self, stream: Stream) -> bool {
        if self.language == Language::Cuda {
            return Driver::find().is_some_and(|driver| driver.is_capturing(stream));
        }
        let Some((status, capture)) = self.hip().and_then(|hip| hip.capture_status(stream)) else {
            return false;
        };
        _ = self.check(status);
        means_capturing(status, capture)
    }

    fn exchange_capture_mode(&self, mode: &mut i32) -> Result {
        call!(self.exchange_capture_mode(mode))
    }

    fn stack_limit(&self) -> Result<usize> {
        let mut bytes = 0;
        self.check(self.only_hips("limits")?.stack_limit(&mut bytes)?).map(|()| bytes)
    }

    fn set_stack_limit(&self, bytes: usize) -> Result {
        self.check(self.only_hips("limits")?.set_stack_limit(bytes)?)
    }

    fn create_stream(&self) -> Result<Stream> {
        let mut stream = ptr::null_mut();
        call!(self.stream_create_with_flags(&raw mut stream, STREAM_NON_BLOCKING))?;
        Ok(Stream(stream as usize))
    }

    fn destroy_stream(&self, stream: Stream) -> Result {
        call!(self.stream_destroy(pointer(stream.0)))
    }

    fn allocate(&self, size: usize) -> Result<Address> {
        let mut address = ptr::null_mut();
        call!(self.malloc(&raw mut address, size)).map(|()| address as Address)
    }

    fn free(&self, address: Address) -> Result {
        call!(self.free(pointer(address)))
    }

    fn start_copy(&self, to: Address, from: Address, size: usize, stream: Stream) -> Result {
        const BY_POINTERS: i32 = 4;
        call!(self.memcpy_async(pointer(to), pointer(from), size, BY_POINTERS, pointer(stream.0)))
    }

    fn start_zeroing(&self, to: Address, size: usize, stream: Stream) -> Result {
        call!(self.memset_async(pointer(to), 0, size, pointer(stream.0)))
    }

    fn start_write(&self, to: Address, value: u32, stream: Stream) -> Result {
        match (self.language == Language::Cuda).then(Driver::find).flatten() {
            Some(driver) => driver.start_write(to, value, stream),
            None => self
                .check(self.only_hips("writes in stream order")?.start_write(to, value, stream)?),
        }
    }

    fn stream_identity(&self, stream: Stream) -> Result<u64> {
        let own = stream.is_per_thread().then(crate::sys::thread::id);
        Ok(own.or(stream.created()).unwrap_or(0) as u64)
    }

    fn pin(&self, host: Address, size: usize) -> Result {
        call!(self.host_register(pointer(host), size, HOST_PORTABLE_AND_MAPPED))
    }

    fn unpin(&self, host: Address) -> Result {
        call!(self.host_unregister(pointer(host)))
    }

    fn address_on_device(&self, host: Address) -> Result<Address> {
        let mut address = ptr::null_mut();
        call!(self.host_get_device_pointer(&raw mut address, pointer(host), 0))?;
        Ok(address as Address)
    }

    fn address_in(&self, image: Image, symbol: &CStr, is_managed: bool) -> Result<Address> {
        self.only_hips("modules")?
            .address_in(image, symbol, is_managed, |status| self.check(status))
    }

    fn launch_in(&self, image: Image, kernel: &CStr, launch: &Launch) -> Result {
        self.only_hips("modules")?.launch_in(image, kernel, launch, |status| self.check(status))
    }
}
