//! What only HIP's runtime has.

use std::ffi::c_char;

use crate::context::Launch;
use crate::image::Image;
use crate::runtime_api::{Runtime, api, configuration};
use crate::state::{DEVICE, with_state};
use crate::work::{Arguments, name_at};

macro_rules! only_hip {
    (|$runtime:ident| $($($name:literal)|+ ($($parameter:tt)*) $body:block)*) => {
        $(only_hip!(@each $runtime, [$($name)+] ($($parameter)*) $body);)*
    };
    (@each $runtime:ident, [$($name:literal)+] $parameters:tt $body:block) => {
        $(api!(@one "hip", true, $runtime, $name $parameters $body);)+
    };
}

only_hip! { |it|
    "ModuleLoad" (module: &mut usize, path: *const c_char) {
        *module = it.in_context(|state| state.load(Image::in_file(path), true))?
    }
    "LibraryLoadData" (library: &mut usize, image: usize) { *library = it.in_context(|state| state.load(Image::at(image), false))? }
    "LibraryLoadFromFile" (library: &mut usize, path: *const c_char) {
        *library = it.in_context(|state| state.load(Image::in_file(path), false))?
    }
    "ModuleLoadData" (module: &mut usize, image: usize) { *module = it.in_context(|state| state.load(Image::at(image), true))? }
    "ModuleUnload" | "LibraryUnload" (module: usize) { it.in_context(|state| Ok(state.images.remove(&module)))? }
    "ModuleGetFunction" | "LibraryGetKernel" (function: &mut usize, module: usize, name: *const c_char) {
        *function = it.in_context(|state| state.function(module, unsafe { name_at(name) }))?
    }
    "ModuleGetGlobal" | "LibraryGetGlobal" | "LibraryGetManaged" (address: &mut usize, size: &mut usize, module: usize, name: *const c_char) {
        (*address, *size) = it.in_context(|state| state.global(module, &unsafe { name_at(name) }))?
    }
    "ModuleLaunchKernel"
    (kernel: usize, blocks: u32, _: u32, _: u32, threads: u32, _: u32, _: u32, _: u32, stream: usize, arguments: Arguments) {
        it.in_context(|state| state.launch(Launch { kernel, blocks, threads }, arguments, stream))?
    }
    "StreamWriteValue32" (stream: usize, to: *mut u32, value: u32) {
        it.in_context(|state| unsafe { state.write_value(to, value, stream) })?
    }
    "LaunchByPtr" (kernel: usize) {
        let (grid, block, _, stream) = configuration();
        it.launch(kernel, grid, block, std::ptr::null_mut(), stream)?
    }
}

/// It leaves the last error alone, and does not start the runtime.
#[unsafe(no_mangle)]
extern "C" fn hipGetStreamDeviceId(stream: usize) -> i32 {
    with_state(|state| {
        let owner = state.contexts.values().find(|context| context.streams.contains_key(&stream));
        owner.map_or(if state.devices == 0 { -1 } else { DEVICE.get() }, |context| context.device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipKernelNameRef(kernel: usize) -> *const c_char {
    with_state(|state| state.name_of(kernel).unwrap_or(std::ptr::null()))
}

#[unsafe(no_mangle)]
extern "C" fn hipKernelNameRefByPtr(stub: usize, _: usize) -> *const c_char {
    hipKernelNameRef(stub)
}
