//! The HIP functions that a unit's table lacks. HIP's runtime is always a shared library.

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{array, mem};

use devshadow_formats::abi::{API_NAMES, Api};

use super::*;
use crate::sys::loader::{Late, Library, late_functions};

late_functions! {
    GET_DEVICE = c"hipGetDevice"(*mut i32);
    DEVICE_OF_STREAM = c"hipGetStreamDeviceId"(Stream);
    IS_CAPTURING = c"hipStreamIsCapturing"(Stream, &mut i32);
    WRITE_VALUE = c"hipStreamWriteValue32"(Stream, Address, u32, u32);
    NAME_OF_STUB = c"hipKernelNameRefByPtr"(Address, Stream) -> *const c_char;
    NAME_OF_HANDLE = c"hipKernelNameRef"(usize) -> *const c_char;
    GET_GLOBAL = c"hipModuleGetGlobal"(&mut Address, &mut usize, usize, *const c_char);
    GET_FUNCTION = c"hipModuleGetFunction"(&mut usize, usize, *const c_char);
    LIBRARY_GLOBAL = c"hipLibraryGetGlobal"(&mut Address, &mut usize, usize, *const c_char);
    LIBRARY_MANAGED = c"hipLibraryGetManaged"(&mut Address, &mut usize, usize, *const c_char);
    LIBRARY_KERNEL = c"hipLibraryGetKernel"(&mut usize, usize, *const c_char);
    GET_LIMIT = c"hipDeviceGetLimit"(&mut usize, i32);
    SET_LIMIT = c"hipDeviceSetLimit"(i32, usize);
    LAUNCH = c"hipModuleLaunchKernel"(usize, u32, u32, u32, u32, u32, u32, u32, Stream, *const &usize, usize);
}

/// An address in the library, once its functions have been looked for.
static FOUND_NEAR: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub struct Hip(());

macro_rules! status {
    ($function:ident $arguments:tt) => {
        match $function.get() {
            // SAFETY: the signature is the runtime's, and each host pointer comes from a reference.
            Some(function) => Ok(unsafe { function $arguments }),
            None => Err(lacking("HIP runtime", &$function.name.to_string_lossy())),
        }
    };
}

fn library(near: Address) -> Library {
    Library::holding(near).unwrap_or(Library::ANY)
}

impl Hip {
    /// `function` is any of the runtime's.
    pub fn near(function: Address) -> Option<Self> {
        if FOUND_NEAR.load(Ordering::Acquire) == 0 {
            bind(library(function));
            FOUND_NEAR.store(function, Ordering::Release);
        }
        Self::known()
    }

    pub fn known() -> Option<Self> {
        GET_DEVICE.get().map(|_| Self(()))
    }

    /// What the plugin would have left in a host object.
    pub fn table(self) -> Api {
        let library = library(FOUND_NEAR.load(Ordering::Acquire));
        let find = |index| library.symbol(&CString::new(format!("hip{}", API_NAMES[index])).ok()?);
        let addresses: [Address; API_NAMES.len()] =
            array::from_fn(|index| find(index).unwrap_or(0));
        // SAFETY: the table is these functions in this order, each of which may be null.
        unsafe { mem::transmute(addresses) }
    }

    pub fn get_device(self) -> GetDevice {
        GetDevice(GET_DEVICE.get())
    }

    /// Unlike `hipGetDevice` before ROCm 7, this leaves the thread's last error alone.
    pub fn device_of(self, stream: Stream) -> Option<i32> {
        let stream = stream.created().map_or(Stream::DEFAULT, Stream);
        // SAFETY: the function checks the stream.
        DEVICE_OF_STREAM.get().map(|ask| unsafe { ask(stream) }).filter(|&device| device >= 0)
    }

    pub fn name_of(self, kernel: Kernel, stream: Stream) -> Option<CString> {
        let name = match kernel {
            Kernel::Stub(stub) => status!(NAME_OF_STUB(stub, stream)),
            Kernel::Handle(handle) => status!(NAME_OF_HANDLE(handle)),
            Kernel::Graph => return None,
        };
        copy_of_name(name.ok()?)
    }

    pub(super) fn start_write(self, to: Address, value: u32, stream: Stream) -> Result<i32> {
        status!(WRITE_VALUE(stream, to, value, 0))
    }

    pub(super) fn stack_limit(self, bytes: &mut usize) -> Result<i32> {
        status!(GET_LIMIT(bytes, STACK_LIMIT))
    }

    pub(super) fn set_stack_limit(self, bytes: usize) -> Result<i32> {
        status!(SET_LIMIT(STACK_LIMIT, bytes))
    }

    pub(super) fn capture_status(self, stream: Stream) -> Option<(i32, i32)> {
        let mut capture = 0;
        status!(IS_CAPTURING(stream, &mut capture)).ok().map(|status| (status, capture))
    }

    pub(super) fn address_in(
        self,
        image: Image,
        symbol: &CStr,
        is_managed: bool,
        check: impl Fn(i32) -> Result,
    ) -> Result<Address> {
        let (mut address, name) = (0, symbol.as_ptr());
        check(match image {
            Image::Module(it) => status!(GET_GLOBAL(&mut address, &mut 0, it, name)),
            Image::Library(it) if is_managed => {
                status!(LIBRARY_MANAGED(&mut address, &mut 0, it, name))
            }
            Image::Library(it) => status!(LIBRARY_GLOBAL(&mut address, &mut 0, it, name)),
        }?)?;
        Ok(address)
    }

    pub(super) fn launch_in(
        self,
        image: Image,
        kernel: &CStr,
        launch: &Launch,
        check: impl Fn(i32) -> Result,
    ) -> Result {
        let mut function = 0;
        check(match image {
            Image::Module(it) => status!(GET_FUNCTION(&mut function, it, kernel.as_ptr())),
            Image::Library(it) => status!(LIBRARY_KERNEL(&mut function, it, kernel.as_ptr())),
        }?)?;
        let &Launch { blocks, threads, ref arguments, stream } = launch;
        check(status!(LAUNCH(
            function,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            0,
            stream,
            arguments.as_ptr(),
            0
        ))?)
    }
}
