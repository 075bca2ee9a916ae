//! CUDA's driver API.

use std::ffi::{CStr, CString, c_char};
use std::sync::Once;

use crate::context::{CAPTURE_MODE, Launch};
use crate::image::Image;
use crate::state::*;
use crate::status::{self, *};
use crate::work::{Arguments, name_at};

/// Defines each function, and `own`, which finds one without going through the dynamic linker.
macro_rules! api {
    (|$state:ident| $($name:literal $(fails as $label:literal)? ($($parameter:tt: $type:ty),*) $body:block)*) => {
        fn own(name: &str) -> Option<usize> {
            $({
                #[unsafe(export_name = $name)]
                #[allow(unused_variables)]
                unsafe extern "C" fn function($($parameter: $type),*) -> i32 {
                    call(false, concat!($($label)?), |$state| { $body; Ok(()) }).err().unwrap_or(0)
                }
                if name == $name {
                    return Some(function as *const () as usize);
                }
            })*
            None
        }
    };
}

#[repr(C)]
struct LaunchConfig {
    sizes: [u32; 7],
    stream: usize,
}

fn is_green(stream: usize) -> bool {
    stream > 2 && std::env::var_os("STAND_IN_GREEN").is_some()
}

fn push(context: usize) {
    let mut stack = STACK.get();
    stack.rotate_right(1);
    STACK.set(stack);
    set_current(context);
}

fn pop() -> usize {
    let mut stack = STACK.get();
    let popped = std::mem::take(&mut stack[0]);
    stack.rotate_left(1);
    STACK.set(stack);
    popped
}

/// A registered image is loaded under the handle that it has.
fn load_library(state: &mut State, address: usize) -> Outcome<usize> {
    let mut registered = state.images.iter().filter(|(_, (wrapper, _))| *wrapper == address);
    match registered.find(|(handle, _)| !state.loaded.contains(handle)) {
        Some((&handle, _)) => Ok(handle).inspect(|&handle| _ = state.loaded.insert(handle)),
        None => state.load(Image::at(address), false),
    }
}

api! { |state|
    "cuDeviceGetCount" (count: &mut i32) { *count = state.devices }
    "cuDeviceGetAttribute" (value: &mut i32, attribute: i32) { *value = if attribute == 75 { 9 } else { 0 } }
    "cuDevicePrimaryCtxGetState" (device: i32, _: usize, is_active: &mut i32) {
        *is_active = state.contexts.contains_key(&primary(state.check_device(device)?)).into()
    }
    "cuDevicePrimaryCtxRetain" (context: &mut usize, device: i32) {
        *context = primary(state.check_device(device)?);
        state.make_context(*context, device);
        *state.retained.entry(device).or_default() += 1
    }
    "cuDevicePrimaryCtxRelease_v2" (device: i32) {
        let count = state.retained.get_mut(&device).filter(|count| **count > 0).ok_or(INVALID_CONTEXT)?;
        *count -= 1;
        if *count == 0 {
            state.end_context(primary(device));
        }
    }
    "cuDevicePrimaryCtxReset_v2" fails as "DeviceReset" (device: i32) { state.end_context(primary(device)) }
    "cuCtxCreate_v2" (context: &mut usize, _: u32, device: i32) {
        *context = state.new_handle();
        state.make_context(*context, state.check_device(device)?);
        push(*context)
    }
    "cuCtxDestroy_v2" (context: usize) {
        state.end_context(context);
        if state.current() == context {
            pop();
        }
    }
    "cuCtxGetCurrent" (context: &mut usize) { *context = state.current() }
    "cuCtxSetCurrent" (context: usize) { set_current(context) }
    "cuCtxPushCurrent_v2" (context: usize) { push(context) }
    "cuCtxPopCurrent_v2" (context: &mut usize) { *context = pop() }
    "cuCtxGetDevice" (device: &mut i32) { *device = state.context_at(STACK.get()[0])?.device }
    "cuCtxGetId" (context: usize, id: &mut u64) {
        *id = state.context_at(if context == 0 { STACK.get()[0] } else { context })?.id
    }
    "cuCtxSynchronize" () { state.context()?.wait_for_all()? }

    "cuCtxGetLimit" (bytes: &mut usize) { *bytes = state.context()?.stack_limit }
    "cuCtxSetLimit" (_: i32, bytes: usize) { state.set_stack_limit(bytes)? }
    "cuCtxFromGreenCtx" (context: &mut usize, green: usize) { *context = green }

    "cuEventCreate" (event: &mut usize) { *event = state.new_handle() }
    "cuCtxRecordEvent" (context: usize, event: usize) {
        let will_complete = state.context_at(context)?.finish_all()?;
        state.events.insert(event, will_complete)
    }
    "cuEventQuery" (event: usize) { state.events[&event].then_some(()).ok_or(NOT_READY)? }
    "cuEventDestroy_v2" (event: usize) { state.events.remove(&event) }

    "cuStreamCreate" (stream: &mut usize, flags: u32) { *stream = state.create_stream(flags)? }
    "cuStreamDestroy_v2" (stream: usize) { state.destroy_stream(stream)? }
    "cuStreamSynchronize" (stream: usize) { state.context_of(stream)?.wait_for(stream)? }
    "cuStreamGetCtx" (stream: usize, context: &mut usize) {
        *context = (!is_green(stream)).then(|| state.owner(stream)).ok_or(NOT_SUPPORTED)?
    }
    "cuStreamGetGreenCtx" (stream: usize, green: &mut usize) { *green = if is_green(stream) { state.owner(stream) } else { 0 } }
    "cuStreamGetId" (stream: usize, id: &mut u64) { *id = state.context_of(stream)?.stream(stream)? as u64 }
    "cuStreamWriteValue32_v2" (stream: usize, to: *mut u32, value: u32) { unsafe { state.write_value(to, value, stream) }? }
    "cuFuncGetName" (name: &mut *const c_char, kernel: usize) { *name = state.name_of(kernel)? }
    "cuStreamIsCapturing" (stream: usize, status: &mut i32) {
        *status = state.context_of(stream)?.capture_status(stream)?.into()
    }
    "cuStreamBeginCapture_v2" (stream: usize) { state.start_capture(stream)? }
    "cuStreamEndCapture" (stream: usize, graph: &mut usize) { *graph = state.end_capture(stream)? }
    "cuGraphLaunch" (graph: usize, stream: usize) { state.launch_graph(graph, stream)? }
    "cuThreadExchangeStreamCaptureMode" (mode: &mut i32) { *mode = CAPTURE_MODE.replace(*mode) }

    "cuMemAlloc_v2" fails as "Malloc" (address: &mut usize, size: usize) { *address = state.allocate(size)? }
    "cuMemAllocAsync" (address: &mut usize, size: usize) { *address = state.allocate(size)? }
    "cuMemFreeAsync" (address: usize) { state.free(address)? }
    "cuMemFreeHost" (address: usize) { state.free(address)? }
    "cuMemFree_v2" fails as "Free" (address: usize) { state.free(address)? }
    "cuMemcpyAsync" fails as "MemcpyAsync" (to: usize, from: usize, size: usize, stream: usize) {
        unsafe { state.traced_copy(to, from, size, stream) }?
    }
    "cuMemsetD8Async" (to: usize, value: u8, size: usize, stream: usize) { unsafe { state.fill(to, value, size, stream) }? }
    "cuMemHostRegister_v2" (address: usize) { state.pin(address)? }
    "cuMemHostUnregister" (address: usize) { state.unpin(address)? }
    "cuMemHostGetDevicePointer_v2" (pointer: &mut usize, address: usize) { *pointer = state.pinned(address)? }

    "cuModuleLoad" (module: &mut usize, path: *const c_char) { *module = state.load(Image::in_file(path), true)? }
    "cuModuleLoadData" (module: &mut usize, image: usize) { *module = state.load(Image::at(image), true)? }
    "cuLibraryLoadData" (library: &mut usize, image: usize) { *library = load_library(state, image)? }
    "cuLibraryLoadFromFile" (library: &mut usize, path: *const c_char) { *library = state.load(Image::in_file(path), false)? }
    "cuModuleUnload" (module: usize) { state.images.remove(&module) }
    "cuLibraryUnload" (library: usize) { state.images.remove(&library) }
    "cuModuleGetFunction" (function: &mut usize, module: usize, name: *const c_char) {
        *function = state.function(module, unsafe { name_at(name) })?
    }
    "cuLibraryGetKernel" (function: &mut usize, library: usize, name: *const c_char) {
        *function = state.function(library, unsafe { name_at(name) })?
    }
    "cuModuleGetGlobal_v2" (address: &mut usize, size: &mut usize, module: usize, name: *const c_char) {
        (*address, *size) = state.global(module, &unsafe { name_at(name) })?
    }
    "cuLibraryGetGlobal" (address: &mut usize, size: &mut usize, library: usize, name: *const c_char) {
        (*address, *size) = state.global(library, &unsafe { name_at(name) })?
    }
    "cuLibraryGetManaged" (address: &mut usize, size: &mut usize, library: usize, name: *const c_char) {
        (*address, *size) = state.global(library, &unsafe { name_at(name) })?
    }
    "cuLaunchKernel" fails as "LaunchKernel"
    (kernel: usize, blocks: u32, _: u32, _: u32, threads: u32, _: u32, _: u32, _: u32, stream: usize, arguments: Arguments) {
        state.launch(Launch { kernel, blocks, threads }, arguments, stream)?
    }
    "cuLaunchKernelEx" (config: &LaunchConfig, kernel: usize, arguments: Arguments) {
        state.launch(Launch { kernel, blocks: config.sizes[0], threads: config.sizes[3] }, arguments, config.stream)?
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_: u32) -> i32 {
    library();
    with_state(State::start);
    call(false, "", |_| Ok(())).err().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: i32, text: &mut *const c_char) -> i32 {
    *text = status::text(code);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetProcAddress_v2(name: *const c_char, out: &mut usize) -> i32 {
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
    *out = own(&format!("{name}_v2")).or_else(|| own(name)).unwrap_or(0);
    0
}

/// An empty library that leads to this one, and has the name that the driver is known by.
fn library() -> usize {
    static mut HANDLE: usize = 0;
    static ONCE: Once = Once::new();
    ONCE.call_once(|| unsafe {
        let mut info = std::mem::zeroed();
        libc::dladdr(library as *const _, &raw mut info);
        let path = CStr::from_ptr(info.dli_fname).to_str().unwrap();
        let path = std::path::Path::new(path).with_file_name("stand-in/libcuda.so.1");
        HANDLE =
            libc::dlopen(CString::new(path.to_str().unwrap()).unwrap().as_ptr(), libc::RTLD_NOW)
                as usize;
    });
    unsafe { Some(HANDLE).filter(|&handle| handle != 0).expect("scripts/build.sh makes it") }
}

/// Asks for a function as the CUDA runtime does, where a preloaded library can see it.
pub fn find(name: *const c_char) -> usize {
    type Find = unsafe extern "C" fn(*const c_char, &mut usize, i32, u64, usize) -> i32;
    static FIND: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    let look_up =
        || unsafe { libc::dlsym(library() as _, c"cuGetProcAddress_v2".as_ptr()) } as usize;
    let (find, mut function) = (*FIND.get_or_init(look_up), 0);
    unsafe { std::mem::transmute::<usize, Find>(find)(name, &mut function, 12000, 0, 0) };
    function
}

pub fn through_driver(name: &CStr, arguments: &[usize]) -> Outcome {
    type Any = unsafe extern "C" fn(
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
    ) -> i32;
    let (function, a) =
        (find(name.as_ptr()), |index: usize| arguments.get(index).copied().unwrap_or(0));
    let status = unsafe {
        std::mem::transmute::<usize, Any>(function)(
            a(0),
            a(1),
            a(2),
            a(3),
            a(4),
            a(5),
            a(6),
            a(7),
            a(8),
            a(9),
            a(10),
        )
    };
    if status == 0 { Ok(()) } else { Err(status) }
}

pub fn start() {
    cuInit(0);
}
