//! The runtime API, defined once for both prefixes.

use std::cell::Cell;
use std::ffi::c_char;

use devshadow_formats::abi::Dim3;

use crate::context::{CAPTURE_MODE, Launch};
use crate::driver_api::{self, through_driver};
use crate::state::*;
use crate::status::{self, *};
use crate::work::{Arguments, MEMORY};

thread_local! {
    static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
    static IS_IN_CUDA_RUNTIME: Cell<bool> = const { Cell::new(false) };
    static CONFIGURATION: Cell<(Dim3, Dim3, usize, usize)> = const { Cell::new((Dim3(0, 0, 0), Dim3(0, 0, 0), 0, 0)) };
}

/// One call of the program's.
#[derive(Clone, Copy)]
pub struct Runtime {
    pub is_hip: bool,
    name: &'static str,
}

impl Runtime {
    pub fn enter(is_hip: bool, name: &'static str, work: impl FnOnce(Self) -> Outcome) -> i32 {
        if is_hip {
            with_state(State::start)
        } else {
            driver_api::start()
        }
        assert!(
            !IS_IN_CUDA_RUNTIME.replace(!is_hip),
            "the CUDA runtime holds its locks while it calls the driver"
        );
        let status = work(Self { is_hip, name }).err().unwrap_or(0);
        IS_IN_CUDA_RUNTIME.set(false);
        // Before ROCm 7, HIP's last error is that of the last call, even one that succeeded.
        if status != 0 || is_hip && std::env::var("STAND_IN_ROCM").as_deref() != Ok("7") {
            LAST_ERROR.set(status);
        }
        status
    }

    fn query<T>(self, work: impl FnOnce(&mut State) -> Outcome<T>) -> Outcome<T> {
        call(self.is_hip, self.name, work)
    }

    /// CUDA's runtime takes the primary context unless the thread has one.
    fn bind_context(self) -> Outcome {
        let (device, is_bound) = call(self.is_hip, "", |state| {
            let current = state.current();
            Ok((self.device(state), state.contexts.contains_key(&current)))
        })?;
        if is_bound { Ok(()) } else { bind_primary(device) }
    }

    pub fn in_context<T>(self, work: impl FnOnce(&mut State) -> Outcome<T>) -> Outcome<T> {
        self.bind_context()?;
        self.query(work)
    }

    fn device(self, state: &mut State) -> i32 {
        let current = state.contexts.get(&STACK.get()[0]).filter(|_| !self.is_hip);
        current.map_or(DEVICE.get(), |context| context.device)
    }

    /// CUDA's runtime loads an image at the first use of one of its symbols.
    fn load_image_of(self, symbol: usize) -> Outcome {
        self.bind_context()?;
        static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap();
        let wrapper = with_state(|state| {
            let handle = state.symbols.get(&symbol)?.handle;
            (!self.is_hip && !state.loaded.contains(&handle)).then(|| state.images[&handle].0)
        });
        wrapper.map_or(Ok(()), |it| {
            through_driver(c"cuLibraryLoadData", &[&mut 0_usize as *mut _ as usize, it])
        })
    }

    fn symbol(self, shadow: usize, offset: usize, size: usize) -> Outcome<(usize, usize)> {
        self.load_image_of(shadow)?;
        let (address, whole) = self.query(|state| state.resolve(shadow))?;
        if offset + size > whole { Err(INVALID_VALUE) } else { Ok((address + offset, whole)) }
    }

    pub fn launch(
        self,
        kernel: usize,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        stream: usize,
    ) -> Outcome {
        self.load_image_of(kernel)?;
        let (blocks, threads) = (grid.0, block.0);
        if self.is_hip {
            return self.query(|state| {
                state.launch(Launch { kernel, blocks, threads }, arguments, stream)
            });
        }
        let sizes = [blocks as usize, 1, 1, threads as usize, 1, 1, 0];
        through_driver(
            c"cuLaunchKernel",
            &[&[kernel], &sizes[..], &[stream, arguments as usize]].concat(),
        )
    }

    /// For a call that CUDA's runtime passes on to the driver.
    fn pass_on(
        self,
        name: &std::ffi::CStr,
        arguments: &[usize],
        for_hip: impl FnOnce(&mut State) -> Outcome,
    ) -> Outcome {
        self.bind_context()?;
        if self.is_hip { self.query(for_hip) } else { through_driver(name, arguments) }
    }
}

fn bind_primary(device: i32) -> Outcome {
    if !with_state(|state| {
        state.contexts.contains_key(&primary(device)) && state.retained.contains_key(&device)
    }) {
        through_driver(
            c"cuDevicePrimaryCtxRetain",
            &[&mut 0_usize as *mut _ as usize, device as usize],
        )?;
    }
    set_current(primary(device));
    Ok(())
}

/// Defines `cudaNAME` and `hipNAME`.
macro_rules! api {
    (|$runtime:ident| $([$($name:literal),+] $parameters:tt $body:block)*) => {$($(
        api!(@one "cuda", false, $runtime, $name $parameters $body);
        api!(@one "hip", true, $runtime, $name $parameters $body);
    )+)*};
    (@one $prefix:literal, $is_hip:expr, $runtime:ident, $name:literal ($($parameter:tt: $type:ty),*) $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, $name))]
            #[allow(unused_variables)]
            unsafe extern "C" fn function($($parameter: $type),*) -> i32 {
                Runtime::enter($is_hip, $name, |$runtime| { $body; Ok(()) })
            }
        };
    };
}

pub(crate) use api;

#[repr(C)]
struct LaunchConfig {
    grid: Dim3,
    block: Dim3,
    shared: usize,
    stream: usize,
}

#[repr(C)]
struct ListedLaunch {
    kernel: usize,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared: usize,
    stream: usize,
}

api! { |it|
    ["GetDeviceCount"] (count: &mut i32) { *count = it.query(|state| Ok(state.devices))? }
    ["GetDevice"] (device: &mut i32) { *device = it.query(|state| Ok(it.device(state)))? }
    ["SetDevice"] (device: i32) {
        DEVICE.set(it.query(|state| state.check_device(device))?);
        if !it.is_hip {
            bind_primary(device)?
        }
    }
    ["DeviceSynchronize"] () { it.in_context(|state| state.context()?.wait_for_all())? }
    ["DeviceReset"] () {
        let device = call(it.is_hip, "", |state| Ok(it.device(state)))?;
        match it.is_hip {
            true => it.query(|state| {
state.end_context(primary(device));
Ok(())
})?,
            false => through_driver(c"cuDevicePrimaryCtxReset", &[device as usize])?,
        }
    }

    ["GetSymbolAddress"] (address: &mut usize, shadow: usize) { *address = it.symbol(shadow, 0, 0)?.0 }
    ["GetSymbolSize"] (size: &mut usize, shadow: usize) { *size = it.symbol(shadow, 0, 0)?.1 }
    ["MemcpyFromSymbol"] (to: usize, shadow: usize, size: usize, offset: usize) {
        let from = it.symbol(shadow, offset, size)?.0;
        it.query(|state| unsafe { state.copy(to, from, size, 0) })?
    }
    ["MemcpyToSymbol"] (shadow: usize, from: usize, size: usize, offset: usize) {
        let to = it.symbol(shadow, offset, size)?.0;
        it.query(|state| unsafe { state.copy(to, from, size, 0) })?
    }

    ["DeviceGetLimit"] (bytes: &mut usize) { *bytes = it.in_context(|state| Ok(state.context()?.stack_limit))? }
    ["DeviceSetLimit"] (limit: i32, bytes: usize) {
        it.pass_on(c"cuCtxSetLimit", &[limit as usize, bytes], |state| state.set_stack_limit(bytes))?
    }
    ["GetDriverEntryPoint"] (name: *const c_char, function: &mut usize) { *function = driver_api::find(name) }
    ["GetFuncBySymbol"] (function: &mut usize, stub: usize) { *function = it.load_image_of(stub).map(|()| stub)? }
    ["RuntimeGetVersion"] (version: &mut i32) { *version = 12060 }
    ["FuncGetName"] (name: &mut *const c_char, stub: usize) { *name = it.in_context(|state| state.name_of(stub))? }

    ["Malloc", "MallocManaged", "MallocHost"] (address: &mut usize, size: usize) { *address = it.in_context(|state| state.allocate(size))? }
    ["MallocAsync"] (address: *mut usize, size: usize, stream: usize) {
        let for_hip = |state: &mut State| state.allocate(size).map(|it| unsafe { *address = it });
        it.pass_on(c"cuMemAllocAsync", &[address as usize, size, stream], for_hip)?
    }
    ["FreeAsync"] (address: usize, stream: usize) { it.pass_on(c"cuMemFreeAsync", &[address, stream], |state| state.free(address))? }
    ["MallocPitch"] (address: &mut usize, pitch: &mut usize, width: usize, height: usize) {
        *pitch = width.next_multiple_of(512);
        *address = it.in_context(|state| state.allocate(*pitch * height))?
    }
    ["MemGetInfo"] (free: &mut usize, total: &mut usize) { (*free, *total) = (it.in_context(|state| state.room())?, MEMORY) }
    ["Free", "FreeHost"] (address: usize) { it.in_context(|state| state.free(address))? }
    ["Memcpy"] (to: usize, from: usize, size: usize) { it.in_context(|state| unsafe { state.copy(to, from, size, 0) })? }
    ["MemcpyAsync"] (to: usize, from: usize, size: usize, _: i32, stream: usize) {
        it.in_context(|state| unsafe { state.traced_copy(to, from, size, stream) })?
    }
    ["MemsetAsync"] (to: usize, value: i32, size: usize, stream: usize) {
        it.in_context(|state| unsafe { state.fill(to, value as u8, size, stream) })?
    }
    ["HostRegister"] (address: usize) { it.in_context(|state| state.pin(address))? }
    ["HostUnregister"] (address: usize) { it.query(|state| state.unpin(address))? }
    ["HostGetDevicePointer"] (pointer: &mut usize, address: usize) { *pointer = it.query(|state| state.pinned(address))? }

    ["StreamCreateWithFlags"] (stream: &mut usize, flags: u32) { *stream = it.in_context(|state| state.create_stream(flags))? }
    ["StreamSynchronize", "StreamQuery"] (stream: usize) { it.in_context(|state| state.context_of(stream)?.wait_for(stream))? }
    ["StreamDestroy"] (stream: usize) { it.in_context(|state| state.destroy_stream(stream))? }
    ["StreamIsCapturing"] (stream: usize, status: &mut i32) {
        *status = it.in_context(|state| state.context_of(stream)?.capture_status(stream))?.into()
    }
    ["ThreadExchangeStreamCaptureMode"] (mode: &mut i32) { *mode = CAPTURE_MODE.replace(*mode) }

    ["LaunchKernel", "LaunchKernel_ptsz", "LaunchKernel_spt", "ExtLaunchKernel", "LaunchCooperativeKernel"]
    (kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, _: usize, stream: usize) {
        it.launch(kernel, grid, block, arguments, stream)?
    }
    ["LaunchKernelExC"] (config: &LaunchConfig, kernel: usize, arguments: Arguments) {
        it.launch(kernel, config.grid, config.block, arguments, config.stream)?
    }
    ["LaunchCooperativeKernelMultiDevice", "ExtLaunchMultiKernelMultiDevice"] (list: *const ListedLaunch, count: u32) {
        for one in unsafe { std::slice::from_raw_parts(list, count as usize) } {
            it.launch(one.kernel, one.grid, one.block, one.arguments, one.stream)?;
        }
    }

    ["StreamBeginCapture"] (stream: usize) {
        it.pass_on(c"cuStreamBeginCapture", &[stream], |state| state.start_capture(stream))?
    }
    ["StreamEndCapture"] (stream: usize, graph: *mut usize) {
        let for_hip = |state: &mut State| state.end_capture(stream).map(|it| unsafe { *graph = it });
        it.pass_on(c"cuStreamEndCapture", &[stream, graph as usize], for_hip)?
    }
    ["GraphInstantiateWithFlags"] (instance: &mut usize, graph: usize) { *instance = graph }
    ["GraphLaunch"] (graph: usize, stream: usize) {
        it.pass_on(c"cuGraphLaunch", &[graph, stream], |state| state.launch_graph(graph, stream))?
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

pub fn configuration() -> (Dim3, Dim3, usize, usize) {
    CONFIGURATION.get()
}

local! {
    ["cudaPeekAtLastError", "hipPeekAtLastError"] () -> i32 { LAST_ERROR.get() }
    ["cudaGetLastError", "hipGetLastError"] () -> i32 { LAST_ERROR.take() }
    ["cudaGetErrorString", "hipGetErrorString"] (code: i32) -> *const c_char { status::text(code) }
    ["__cudaPushCallConfiguration", "__hipPushCallConfiguration", "hipConfigureCall"]
    (grid: Dim3, block: Dim3, shared: usize, stream: usize) -> i32 {
        CONFIGURATION.set((grid, block, shared, stream));
        0
    }
    ["__cudaPopCallConfiguration", "__hipPopCallConfiguration"] (grid: &mut Dim3, block: &mut Dim3, shared: &mut usize, stream: &mut usize) -> i32 {
        (*grid, *block, *shared, *stream) = CONFIGURATION.get();
        0
    }
}
