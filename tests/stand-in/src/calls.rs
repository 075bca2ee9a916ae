//! The public API, defined once for both prefixes. Streams are synchronous.

use std::cell::Cell;
use std::ffi::{c_char, c_void};

use devshadow_formats::abi::Dim3;
use devshadow_formats::manifest::Language;

use crate::state::*;

type Arguments = *mut *mut c_void;

/// Defines `cudaNAME` and `hipNAME`, whose body sees the state and the language.
macro_rules! api {
    (|$state:ident, $language:ident| $($name:literal $parameters:tt $body:block)*) => {$(
        api!(@one "cuda", Language::Cuda, $state, $language, $name $parameters $body);
        api!(@one "hip", Language::Hip, $state, $language, $name $parameters $body);
    )*};
    (@one $prefix:literal, $value:expr, $state:ident, $language:ident, $name:literal ($($parameter:tt: $type:ty),*) $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, $name))]
            #[allow(unused_variables)]
            unsafe extern "C" fn function($($parameter: $type),*) -> i32 {
                let $language = $value;
                call($language, $name, |$state| { $body; Ok(()) })
            }
        };
    };
}

#[repr(C)]
struct LaunchConfig {
    grid: Dim3,
    block: Dim3,
}

fn launch(
    state: &mut State,
    kernel: usize,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
) -> Outcome {
    state.launch(&Launch { kernel, blocks: grid.0, threads: block.0 }, arguments)
}

unsafe fn copy(state: &mut State, to: usize, from: usize, size: usize) -> Outcome {
    state.context_outside_capture()?;
    if !state.is_device_memory(to, size) && !state.is_device_memory(from, size) {
        return Err(INVALID_VALUE);
    }
    unsafe { (to as *mut u8).copy_from(from as _, size) };
    Ok(())
}

fn symbol_range(
    state: &mut State,
    language: Language,
    shadow: usize,
    offset: usize,
    size: usize,
) -> Outcome<usize> {
    let (address, whole) = state.resolve(language, shadow)?;
    if offset + size > whole { Err(INVALID_VALUE) } else { Ok(address + offset) }
}

api! { |state, language|
    "GetDeviceCount" (count: &mut i32) { *count = state.devices }
    "GetDevice" (device: &mut i32) { *device = DEVICE.get() }
    "SetDevice" (device: i32) {
        if !(0..state.devices).contains(&device) {
            return Err(INVALID_DEVICE);
        }
        DEVICE.set(device);
        _ = state.context();
    }
    "DeviceSynchronize" () { state.context_outside_capture()? }
    "DeviceReset" () {
        state.contexts.remove(&DEVICE.get());
        state.images.values().for_each(|(_, image)| image.reset(DEVICE.get()));
    }

    "GetSymbolAddress" (address: &mut usize, shadow: usize) { *address = state.resolve(language, shadow)?.0 }
    "GetSymbolSize" (size: &mut usize, shadow: usize) { *size = state.resolve(language, shadow)?.1 }
    "MemcpyFromSymbol" (to: usize, shadow: usize, size: usize, offset: usize) {
        let from = symbol_range(state, language, shadow, offset, size)?;
        unsafe { copy(state, to, from, size) }?
    }
    "MemcpyToSymbol" (shadow: usize, from: usize, size: usize, offset: usize) {
        let to = symbol_range(state, language, shadow, offset, size)?;
        unsafe { copy(state, to, from, size) }?
    }

    "Malloc" (address: &mut usize, size: usize) {
        let words = vec![0xDEAD_BEEF_u64; size.div_ceil(8).max(1)];
        let start = words.as_ptr() as usize;
        state.context_outside_capture()?.allocations.insert(start, words);
        *address = start
    }
    "Free" (address: usize) {
        let freed = state.context_outside_capture()?.allocations.remove(&address);
        assert!(freed.is_some() || address == 0, "this was never allocated, or was lost in a reset");
    }
    "Memcpy" (to: usize, from: usize, size: usize) { unsafe { copy(state, to, from, size) }? }
    "MemcpyAsync" (to: usize, from: usize, size: usize) {
        trace(format_args!("copy of {size} bytes"));
        unsafe { copy(state, to, from, size) }?
    }
    "MemsetAsync" (to: usize, value: i32, size: usize) {
        let bytes = vec![value as u8; size];
        unsafe { copy(state, to, bytes.as_ptr() as usize, size) }?
    }
    "HostRegister" (address: usize) {
        if state.contexts.values().any(|context| context.pinned.contains(&address)) {
            return Err(ALREADY_PINNED);
        }
        state.context_outside_capture()?.pinned.insert(address)
    }
    "HostUnregister" (address: usize) {
        state.contexts.values_mut().any(|context| context.pinned.remove(&address)).then_some(()).ok_or(INVALID_VALUE)?
    }
    "HostGetDevicePointer" (pointer: &mut usize, address: usize) {
        state.contexts.values().find(|context| context.pinned.contains(&address)).ok_or(INVALID_VALUE)?;
        *pointer = address
    }

    "StreamCreateWithFlags" (stream: &mut usize) { state.context()?; *stream = 0x100 }
    "StreamSynchronize" () { state.context_outside_capture()? }
    "StreamDestroy" () {}
    "ThreadExchangeStreamCaptureMode" (mode: &mut i32) { *mode = CAPTURE_MODE.replace(*mode) }

    "LaunchKernel" (kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments) { launch(state, kernel, grid, block, arguments)? }
    "LaunchKernel_ptsz" (kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments) { launch(state, kernel, grid, block, arguments)? }
    "LaunchKernel_spt" (kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments) { launch(state, kernel, grid, block, arguments)? }
    "ExtLaunchKernel" (kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments) { launch(state, kernel, grid, block, arguments)? }
    "LaunchCooperativeKernel" (kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments) { launch(state, kernel, grid, block, arguments)? }
    "LaunchKernelExC" (config: &LaunchConfig, kernel: usize, arguments: Arguments) { launch(state, kernel, config.grid, config.block, arguments)? }

    // Captured kernels take no arguments.
    "StreamBeginCapture" () { state.capture = Some(Vec::new()) }
    "StreamEndCapture" (_: usize, graph: &mut usize) {
        *graph = state.graphs.len();
        state.graphs.push(state.capture.take().ok_or(INVALID_VALUE)?)
    }
    "GraphInstantiateWithFlags" (instance: &mut usize, graph: usize) { *instance = graph }
    "GraphLaunch" (graph: usize) {
        state.graphs[graph].clone().iter().try_for_each(|launch| state.launch(launch, std::ptr::null_mut()))?
    }
}

/// Defines a function that does not start the driver under each of its names.
macro_rules! local {
    ($([$($name:literal),*] $parameters:tt -> $result:ty $body:block)*) => {$($(
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C" fn function $parameters -> $result $body
        };
    )*)*};
}

thread_local! {
    static CONFIGURATION: Cell<(Dim3, Dim3, usize, usize)> = const { Cell::new((Dim3(0, 0, 0), Dim3(0, 0, 0), 0, 0)) };
}

local! {
    ["cudaPeekAtLastError", "hipPeekAtLastError"] () -> i32 { LAST_ERROR.get() }
    ["cudaGetLastError", "hipGetLastError"] () -> i32 { LAST_ERROR.take() }
    ["cudaGetErrorString", "hipGetErrorString"] (status: i32) -> *const c_char {
        match status {
            0 => c"no error",
            INVALID_SYMBOL => c"invalid device symbol",
            NO_DEVICE => c"no CUDA-capable device is detected",
            LAUNCH_FAILED => c"unspecified launch failure",
            INJECTED => c"injected failure",
            _ => c"some other error",
        }
        .as_ptr()
    }
    ["__cudaPushCallConfiguration", "__hipPushCallConfiguration"] (grid: Dim3, block: Dim3, shared: usize, stream: usize) -> i32 {
        CONFIGURATION.set((grid, block, shared, stream));
        0
    }
    ["__cudaPopCallConfiguration", "__hipPopCallConfiguration"] (grid: &mut Dim3, block: &mut Dim3, shared: &mut usize, stream: &mut usize) -> i32 {
        (*grid, *block, *shared, *stream) = CONFIGURATION.get();
        0
    }
}
