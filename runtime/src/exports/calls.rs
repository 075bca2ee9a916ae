//! Every function that the library stands in front of, with its parameters and what it means.
//!
//! Each list takes a macro, which makes link-time wrappers or preloaded functions of it.
//! The linker's flags are made from the wrappers, and `tests/suite/hooks.rs` checks these lists
//! against the vendors' headers.

/// CUDA's runtime API. `devshadow run` sees these where they reach the driver.
#[macro_export]
macro_rules! cuda_runtime_calls {
    ($define:ident) => {
        $define! {
            ["cudaLaunchKernel", "cudaLaunchKernel_ptsz", "cudaLaunchCooperativeKernel", "cudaLaunchCooperativeKernel_ptsz"]
                (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: usize, stream: Stream)
                => Call::launch(Kernel::Stub(kernel), grid, block, stream);
            ["__cudaLaunchKernel", "__cudaLaunchKernel_ptsz"]
                (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: usize, stream: Stream)
                => Call::launch(Kernel::Handle(kernel), grid, block, stream);
            ["cudaLaunchKernelExC", "cudaLaunchKernelExC_ptsz"] (config: usize, kernel: usize, arguments: usize)
                => Call::LaunchAsConfigured(Kernel::Stub(kernel), config);
            ["cudaLaunchCooperativeKernelMultiDevice"] (list: usize, count: u32, flags: u32)
                => Call::LaunchEach { list, count, has_stubs: true };
            ["cudaLaunch"] (kernel: usize) => Call::launch_as_set_up(Kernel::Stub(kernel));
            ["cudaGraphLaunch", "cudaGraphLaunch_ptsz"] (graph: usize, stream: Stream) => Call::replay(stream);
            ["cudaGraphAddKernelNode"] (node: usize, graph: usize, after: usize, count: usize, kernel: usize)
                => Call::AddKernel;
            // CUDA 13 has put a parameter in the middle. Passing one too many on does no harm.
            ["cudaGraphAddNode", "cudaGraphAddNode_v2"] (node: usize, graph: usize, a: usize, b: usize, c: usize, d: usize)
                => Call::AddKernel;
            ["cudaGetFuncBySymbol", "cudaGetKernel"] (out: usize, kernel: usize) => Call::GetKernel;
            ["cudaDeviceSetLimit", "cudaThreadSetLimit"] (limit: i32, value: usize) => Call::SetLimit(limit);
            ["__cudaPushCallConfiguration", "__hipPushCallConfiguration"]
                (grid: Dim3, block: Dim3, shared: usize, stream: Stream) => Call::Configure(stream);

            ["cudaStreamBeginCapture", "cudaStreamBeginCapture_ptsz"] (stream: Stream, mode: i32)
                => Call::StartCapture(stream);
            ["cudaStreamBeginCaptureToGraph", "cudaStreamBeginCaptureToGraph_ptsz"]
                (stream: Stream, graph: usize, after: usize, edges: usize, count: usize, mode: i32)
                => Call::StartCapture(stream);
            ["cudaStreamBeginRecaptureToGraph", "cudaStreamBeginRecaptureToGraph_ptsz"]
                (stream: Stream, mode: i32, graph: usize, callback: usize) => Call::StartCapture(stream);
            ["cudaStreamEndCapture", "cudaStreamEndCapture_ptsz"] (stream: Stream, graph: usize)
                => Call::EndCapture(stream);

            ["cudaLibraryLoadData"]
                (out: usize, image: usize, jit: usize, jit_values: usize, jit_count: u32, options: usize, values: usize, count: u32)
                => Call::Load { out, image, is_library: true };
            ["cudaLibraryLoadFromFile"]
                (out: usize, path: usize, jit: usize, jit_values: usize, jit_count: u32, options: usize, values: usize, count: u32)
                => Call::LoadFile { out, path, is_library: true };
            ["cudaLibraryUnload"] (handle: usize) => Call::Unload { handle, is_library: true };
            ["cudaDeviceReset", "cudaThreadExit"] () => Call::ResetCurrent;

            ["cudaMalloc"]
                (out: usize, size: usize) => Call::Memory(MemoryCall::Allocate(Kind::Device, out, size, 0));
            ["cudaMallocManaged"]
                (out: usize, size: usize, flags: u32) => Call::Memory(MemoryCall::Allocate(Kind::Managed, out, size, flags));
            ["cudaMallocHost"]
                (out: usize, size: usize) => Call::Memory(MemoryCall::Allocate(Kind::Pinned, out, size, 0));
            ["cudaHostAlloc"]
                (out: usize, size: usize, flags: u32) => Call::Memory(MemoryCall::Allocate(Kind::Pinned, out, size, flags));
            ["cudaMallocAsync", "cudaMallocAsync_ptsz"]
                (out: usize, size: usize, stream: Stream) => Call::Memory(MemoryCall::AllocateInStream(out, size, stream));
            ["cudaMallocFromPoolAsync", "cudaMallocFromPoolAsync_ptsz"]
                (out: usize, size: usize, pool: usize, stream: Stream) => Call::Memory(MemoryCall::AllocateFromPool(out, size, pool, stream));
            ["cudaMallocPitch"]
                (out: usize, pitch: usize, width: usize, height: usize) => Call::Memory(MemoryCall::AllocatePitched(out, pitch, width, height, 0));
            ["cudaMalloc3D"]
                (out: usize, extent: Extent) => Call::Memory(MemoryCall::AllocateRows(out, extent.1.wrapping_mul(extent.2)));
            ["cudaHostRegister"]
                (start: usize, size: usize, flags: u32) => Call::Memory(MemoryCall::Register(start, size));
            ["cudaHostUnregister"]
                (start: usize) => Call::Memory(MemoryCall::Forget(start));
            ["cudaFree"]
                (start: usize) => Call::Memory(MemoryCall::Free(Kind::Device, start));
            ["cudaFreeHost"]
                (start: usize) => Call::Memory(MemoryCall::Free(Kind::Pinned, start));
            ["cudaFreeAsync", "cudaFreeAsync_ptsz"]
                (start: usize, stream: Stream) => Call::Memory(MemoryCall::FreeInStream(start, stream));
            ["cudaMemGetInfo"]
                (free: usize, total: usize) => Call::Memory(MemoryCall::AskWhatIsFree(free));
            ["cudaMemPoolGetAttribute"]
                (pool: usize, attribute: i32, out: usize) => Call::Memory(MemoryCall::AskOfPool);
            ["cudaMemPoolTrimTo"]
                (pool: usize, size: usize) => Call::Memory(MemoryCall::AskOfPool);

            ["cudaDeviceSynchronize", "cudaThreadSynchronize"] () => Call::Wait(Wait::Device);
            ["cudaStreamSynchronize", "cudaStreamSynchronize_ptsz", "cudaEventSynchronize", "cudaExecutionCtxSynchronize"]
                (what: Stream) => Call::Wait(Wait::Part(what));
            ["cudaStreamQuery", "cudaStreamQuery_ptsz", "cudaEventQuery"] (what: Stream) => Call::Wait(Wait::Query(what));
            ["cudaMemcpy3D", "cudaMemcpy3D_ptds"] (copy: usize) => Call::Wait(Wait::Copy);
            ["cudaMemcpyFromArray", "cudaMemcpyFromArray_ptds"]
                (to: usize, from: usize, x: usize, y: usize, size: usize, kind: i32) => Call::Wait(Wait::Copy);
            ["cudaMemcpy2D", "cudaMemcpy2D_ptds"]
                (to: usize, to_pitch: usize, from: usize, pitch: usize, width: usize, height: usize, kind: i32)
                => Call::Wait(Wait::Copy);
            ["cudaMemcpy2DFromArray", "cudaMemcpy2DFromArray_ptds"]
                (to: usize, pitch: usize, from: usize, x: usize, y: usize, width: usize, height: usize, kind: i32)
                => Call::Wait(Wait::Copy);
            ["cudaMemcpy", "cudaMemcpy_ptds"] (to: usize, from: usize, size: usize, kind: i32) => Call::Wait(Wait::Copy);
            ["cudaMemcpyFromSymbol", "cudaMemcpyFromSymbol_ptds"]
                (to: usize, from: usize, size: usize, offset: usize, kind: i32) => Call::Wait(Wait::Copy);
        }
    };
}

/// CUDA's driver API, and HIP, which are always in shared libraries.
#[macro_export]
macro_rules! shared_library_calls {
    ($define:ident) => {
        $define! {
            ["cuLaunchKernel", "cuLaunchKernel_ptsz", "hipModuleLaunchKernel"]
                (kernel: usize, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32, stream: Stream, arguments: usize, extra: usize)
                => Call::launch(Kernel::Handle(kernel), Dim3(x, y, z), Dim3(width, height, depth), stream);
            ["cuLaunchCooperativeKernel", "cuLaunchCooperativeKernel_ptsz", "hipModuleLaunchCooperativeKernel"]
                (kernel: usize, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32, stream: Stream, arguments: usize)
                => Call::launch(Kernel::Handle(kernel), Dim3(x, y, z), Dim3(width, height, depth), stream);
            ["cuLaunchKernelEx", "cuLaunchKernelEx_ptsz", "hipDrvLaunchKernelEx"]
                (config: usize, kernel: usize, arguments: usize, extra: usize)
                => Call::LaunchAsConfigured(Kernel::Handle(kernel), config);
            ["cuLaunchCooperativeKernelMultiDevice", "hipModuleLaunchCooperativeKernelMultiDevice"]
                (list: usize, count: u32, flags: u32) => Call::LaunchEach { list, count, has_stubs: false };
            ["hipLaunchByPtr"] (kernel: usize) => Call::launch_as_set_up(Kernel::Stub(kernel));
            ["cuLaunch"] (kernel: usize) => Call::launch_as_set_up(Kernel::Handle(kernel));
            ["cuLaunchGrid"] (kernel: usize, width: i32, height: i32) => Call::launch_as_set_up(Kernel::Handle(kernel));
            ["cuLaunchGridAsync"] (kernel: usize, width: i32, height: i32, stream: Stream)
                => Call::launch(Kernel::Handle(kernel), Dim3(width as u32, height as u32, 1), Dim3(0, 0, 0), stream);
            ["cuGraphLaunch", "cuGraphLaunch_ptsz", "hipGraphLaunch", "hipGraphLaunch_spt"]
                (graph: usize, stream: Stream) => Call::replay(stream);
            ["cuGraphAddKernelNode", "cuGraphAddKernelNode_v2", "hipGraphAddKernelNode"]
                (node: usize, graph: usize, after: usize, count: usize, kernel: usize) => Call::AddKernel;

            ["cuGraphAddNode", "hipGraphAddNode"] (node: usize, graph: usize, after: usize, count: usize, what: usize)
                => Call::AddKernel;
            ["cuGraphAddNode_v2", "cuGraphAddNode_v3"]
                (node: usize, graph: usize, after: usize, edges: usize, count: usize, what: usize) => Call::AddKernel;
            ["hipGetFuncBySymbol"] (out: usize, kernel: usize) => Call::GetKernel;
            ["cuCtxSetLimit", "hipDeviceSetLimit"] (limit: i32, value: usize) => Call::SetLimit(limit);
            ["hipLaunchKernel", "hipLaunchKernel_spt"]
                (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: usize, stream: Stream)
                => Call::launch(Kernel::Stub(kernel), grid, block, stream);
            ["hipLaunchCooperativeKernel", "hipLaunchCooperativeKernel_spt"]
                (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: u32, stream: Stream)
                => Call::launch(Kernel::Stub(kernel), grid, block, stream);
            ["hipExtLaunchKernel"]
                (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: usize, stream: Stream, start: usize, stop: usize, flags: i32)
                => Call::launch(Kernel::Stub(kernel), grid, block, stream);
            ["hipLaunchKernelExC"] (config: usize, kernel: usize, arguments: usize)
                => Call::LaunchAsConfigured(Kernel::Stub(kernel), config);
            ["hipLaunchCooperativeKernelMultiDevice", "hipExtLaunchMultiKernelMultiDevice"]
                (list: usize, count: u32, flags: u32) => Call::LaunchEach { list, count, has_stubs: true };
            // Older headers declare these two in C++.
            ["hipExtModuleLaunchKernel", "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"]
                (kernel: usize, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: usize, stream: Stream, arguments: usize, extra: usize, start: usize, stop: usize, flags: u32)
                => Call::launch_of_threads(Kernel::Handle(kernel), Dim3(x, y, z), Dim3(width, height, depth), stream);
            ["hipHccModuleLaunchKernel", "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"]
                (kernel: usize, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: usize, stream: Stream, arguments: usize, extra: usize, start: usize, stop: usize)
                => Call::launch_of_threads(Kernel::Handle(kernel), Dim3(x, y, z), Dim3(width, height, depth), stream);

            ["cuMemAlloc_v2", "hipMalloc"]
                (out: usize, size: usize) => Call::Memory(MemoryCall::Allocate(Kind::Device, out, size, 0));
            ["hipExtMallocWithFlags"]
                (out: usize, size: usize, flags: u32) => Call::Memory(MemoryCall::Allocate(Kind::Device, out, size, flags));
            ["cuMemAllocManaged", "hipMallocManaged"]
                (out: usize, size: usize, flags: u32) => Call::Memory(MemoryCall::Allocate(Kind::Managed, out, size, flags));
            ["cuMemAllocHost_v2", "hipMallocHost", "hipMemAllocHost"]
                (out: usize, size: usize) => Call::Memory(MemoryCall::Allocate(Kind::Pinned, out, size, 0));
            ["cuMemHostAlloc", "hipHostAlloc", "hipHostMalloc"]
                (out: usize, size: usize, flags: u32) => Call::Memory(MemoryCall::Allocate(Kind::Pinned, out, size, flags));
            ["cuMemAllocAsync", "cuMemAllocAsync_ptsz", "hipMallocAsync"]
                (out: usize, size: usize, stream: Stream) => Call::Memory(MemoryCall::AllocateInStream(out, size, stream));
            ["cuMemAllocFromPoolAsync", "cuMemAllocFromPoolAsync_ptsz", "hipMallocFromPoolAsync"]
                (out: usize, size: usize, pool: usize, stream: Stream) => Call::Memory(MemoryCall::AllocateFromPool(out, size, pool, stream));
            ["hipMallocPitch"]
                (out: usize, pitch: usize, width: usize, height: usize) => Call::Memory(MemoryCall::AllocatePitched(out, pitch, width, height, 0));
            ["cuMemAllocPitch_v2", "hipMemAllocPitch"]
                (out: usize, pitch: usize, width: usize, height: usize, element: u32) => Call::Memory(MemoryCall::AllocatePitched(out, pitch, width, height, element));
            ["hipMalloc3D"]
                (out: usize, extent: Extent) => Call::Memory(MemoryCall::AllocateRows(out, extent.1.wrapping_mul(extent.2)));
            ["cuMemHostRegister_v2", "hipHostRegister"]
                (start: usize, size: usize, flags: u32) => Call::Memory(MemoryCall::Register(start, size));
            ["cuMemHostUnregister", "hipHostUnregister"]
                (start: usize) => Call::Memory(MemoryCall::Forget(start));
            ["cuMemAddressReserve", "hipMemAddressReserve"]
                (out: usize, size: usize, alignment: usize, wish: usize, flags: u64) => Call::Memory(MemoryCall::Reserve(out, size));
            ["cuMemAddressFree", "hipMemAddressFree"]
                (start: usize, size: usize) => Call::Memory(MemoryCall::Forget(start));
            ["cuMemFree_v2", "hipFree"]
                (start: usize) => Call::Memory(MemoryCall::Free(Kind::Device, start));
            ["cuMemFreeHost", "hipFreeHost", "hipHostFree"]
                (start: usize) => Call::Memory(MemoryCall::Free(Kind::Pinned, start));
            ["cuMemFreeAsync", "cuMemFreeAsync_ptsz", "hipFreeAsync"]
                (start: usize, stream: Stream) => Call::Memory(MemoryCall::FreeInStream(start, stream));
            ["cuMemGetInfo_v2", "hipMemGetInfo"]
                (free: usize, total: usize) => Call::Memory(MemoryCall::AskWhatIsFree(free));
            ["cuMemPoolGetAttribute", "hipMemPoolGetAttribute"]
                (pool: usize, attribute: i32, out: usize) => Call::Memory(MemoryCall::AskOfPool);
            ["cuMemPoolTrimTo", "hipMemPoolTrimTo"]
                (pool: usize, size: usize) => Call::Memory(MemoryCall::AskOfPool);
            ["cuTensorMapEncodeTiled"]
                (map: usize, element: i32, rank: u32, start: usize, lengths: usize, strides: usize, tile: usize, steps: usize, interleave: i32, swizzle: i32, promotion: i32, fill: i32) => Call::Memory(MemoryCall::EncodeTensorMap(element, rank, start, lengths, strides));
            ["cuTensorMapEncodeIm2col"]
                (map: usize, element: i32, rank: u32, start: usize, lengths: usize, strides: usize, lower: usize, upper: usize, channels: u32, pixels: u32, steps: usize, interleave: i32, swizzle: i32, promotion: i32, fill: i32) => Call::Memory(MemoryCall::EncodeTensorMap(element, rank, start, lengths, strides));

            ["cuStreamBeginCapture_v2", "cuStreamBeginCapture_v2_ptsz", "hipStreamBeginCapture", "hipStreamBeginCapture_spt"]
                (stream: Stream, mode: i32) => Call::StartCapture(stream);
            ["cuStreamBeginCaptureToGraph", "cuStreamBeginCaptureToGraph_ptsz", "hipStreamBeginCaptureToGraph"]
                (stream: Stream, graph: usize, after: usize, edges: usize, count: usize, mode: i32)
                => Call::StartCapture(stream);
            ["cuStreamBeginRecaptureToGraph", "cuStreamBeginRecaptureToGraph_ptsz"]
                (stream: Stream, mode: i32, graph: usize, callback: usize, user: usize) => Call::StartCapture(stream);
            ["hipStreamBeginRecaptureToGraph"] (stream: Stream, mode: i32, graph: usize, callback: usize)
                => Call::StartCapture(stream);
            ["cuStreamBeginCaptureToCig", "cuStreamBeginCaptureToCig_ptsz"] (stream: Stream, to: usize)
                => Call::StartCapture(stream);
            ["cuStreamEndCaptureToCig", "cuStreamEndCaptureToCig_ptsz"] (stream: Stream) => Call::EndCapture(stream);
            ["cuStreamEndCapture", "cuStreamEndCapture_ptsz", "hipStreamEndCapture", "hipStreamEndCapture_spt"]
                (stream: Stream, graph: usize) => Call::EndCapture(stream);

            ["cuModuleLoad", "hipModuleLoad"] (out: usize, path: usize) => Call::LoadFile { out, path, is_library: false };
            ["cuModuleLoadData", "cuModuleLoadFatBinary", "hipModuleLoadData", "hipModuleLoadFatBinary"]
                (out: usize, image: usize) => Call::Load { out, image, is_library: false };
            ["cuModuleLoadDataEx", "hipModuleLoadDataEx"] (out: usize, image: usize, count: u32, options: usize, values: usize)
                => Call::Load { out, image, is_library: false };
            ["cuLibraryLoadData", "hipLibraryLoadData"]
                (out: usize, image: usize, jit: usize, jit_values: usize, jit_count: u32, options: usize, values: usize, count: u32)
                => Call::Load { out, image, is_library: true };
            ["cuLibraryLoadFromFile", "hipLibraryLoadFromFile"]
                (out: usize, path: usize, jit: usize, jit_values: usize, jit_count: u32, options: usize, values: usize, count: u32)
                => Call::LoadFile { out, path, is_library: true };
            ["cuModuleUnload", "hipModuleUnload"] (handle: usize) => Call::Unload { handle, is_library: false };
            ["cuLibraryUnload", "hipLibraryUnload"] (handle: usize) => Call::Unload { handle, is_library: true };

            ["cuCtxDestroy", "cuCtxDestroy_v2", "cuCtxDetach"] (context: RawContext) => Call::Destroy(context);
            ["cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2"] (device: i32) => Call::Reset(device);
            ["hipDeviceReset"] () => Call::ResetCurrent;

            ["cuCtxSynchronize", "hipCtxSynchronize", "hipDeviceSynchronize"] () => Call::Wait(Wait::Device);
            ["cuCtxSynchronize_v2"] (context: RawContext) => Call::Wait(Wait::Device);
            [
                "cuStreamSynchronize", "cuStreamSynchronize_ptsz", "cuEventSynchronize",
                "hipStreamSynchronize", "hipStreamSynchronize_spt", "hipEventSynchronize"
            ] (what: Stream) => Call::Wait(Wait::Part(what));
            ["cuMemcpy", "cuMemcpy_ptds", "cuMemcpyDtoH_v2", "cuMemcpyDtoH_v2_ptds", "hipMemcpyDtoH"]
                (to: usize, from: usize, size: usize) => Call::Wait(Wait::Copy);
            ["cuStreamQuery", "cuStreamQuery_ptsz", "cuEventQuery", "hipStreamQuery", "hipStreamQuery_spt", "hipEventQuery"]
                (what: Stream) => Call::Wait(Wait::Query(what));
            [
                "cuMemcpy2D_v2", "cuMemcpy2D_v2_ptds", "cuMemcpy2DUnaligned_v2", "cuMemcpy2DUnaligned_v2_ptds",
                "cuMemcpy3D_v2", "cuMemcpy3D_v2_ptds", "hipMemcpy3D", "hipMemcpy3D_spt", "hipMemcpyParam2D",
                "hipDrvMemcpy2DUnaligned", "hipDrvMemcpy3D"
            ] (copy: usize) => Call::Wait(Wait::Copy);
            ["cuMemcpyAtoH_v2", "cuMemcpyAtoH_v2_ptds", "hipMemcpyAtoH"] (to: usize, from: usize, offset: usize, size: usize)
                => Call::Wait(Wait::Copy);
            ["hipMemcpyFromSymbol", "hipMemcpyFromSymbol_spt"] (to: usize, from: usize, size: usize, offset: usize, kind: i32)
                => Call::Wait(Wait::Copy);
            ["hipMemcpyWithStream"] (to: usize, from: usize, size: usize, kind: i32, stream: Stream)
                => Call::Wait(Wait::Query(stream));
            ["hipMemcpyFromArray", "hipMemcpyFromArray_spt"] (to: usize, from: usize, x: usize, y: usize, size: usize, kind: i32)
                => Call::Wait(Wait::Copy);
            ["hipMemcpy2D", "hipMemcpy2D_spt"]
                (to: usize, to_pitch: usize, from: usize, pitch: usize, width: usize, height: usize, kind: i32)
                => Call::Wait(Wait::Copy);
            ["hipMemcpy2DFromArray", "hipMemcpy2DFromArray_spt"]
                (to: usize, pitch: usize, from: usize, x: usize, y: usize, width: usize, height: usize, kind: i32)
                => Call::Wait(Wait::Copy);
            ["hipMemcpy", "hipMemcpy_spt"] (to: usize, from: usize, size: usize, kind: i32) => Call::Wait(Wait::Copy);
        }
    };
}

/// Only `devshadow run` sees all of these, and so can tell which release is the last.
#[macro_export]
macro_rules! counted_calls {
    ($define:ident) => {
        $define! {
            ["cuDevicePrimaryCtxRetain"] (out: usize, device: i32) => Call::Retain(device);
            ["cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2"] (device: i32) => Call::Release(device);
        }
    };
}

/// The ways to ask for a function by name. Each gives the name, where the function is put, the
/// driver API's version and the flags. `devshadow run` has hooks of its own for these.
#[macro_export]
macro_rules! lookup_calls {
    ($define:ident) => {
        $define! {
            // The runtime asks the driver for the form of its own version.
            ["cudaGetDriverEntryPoint", "cudaGetDriverEntryPoint_ptsz", "hipGetDriverEntryPoint", "hipGetDriverEntryPoint_spt"]
                (name: *const c_char, out: *mut Address, flags: u64, result: usize) => (name, out, runtime_version(), flags);
            ["cudaGetDriverEntryPointByVersion", "cudaGetDriverEntryPointByVersion_ptsz", "cuGetProcAddress_v2"]
                (name: *const c_char, out: *mut Address, version: i32, flags: u64, result: usize) => (name, out, version, flags);
            ["cuGetProcAddress"] (name: *const c_char, out: *mut Address, version: i32, flags: u64) => (name, out, version, flags);
            // HIP's versions are its own, and change none of these functions.
            ["hipGetProcAddress"] (name: *const c_char, out: *mut Address, version: i32, flags: u64, result: usize)
                => (name, out, 0, flags);
        }
    };
}

/// The ways to end or replace a process that run no exit handler.
#[macro_export]
macro_rules! ending_calls {
    ($define:ident) => {
        $define! {
            exits: "_exit", "_Exit", "quick_exit";
            replacements: "execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "fexecve"
        }
    };
}
