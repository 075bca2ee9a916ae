// The parts of both runtimes' ABI that the tests use. Parsing the real headers takes ten times as long.
#pragma once

#if defined(__CUDA__) || defined(__HIP__)
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#if IS_HIP
#define __managed__ __attribute__((managed))
#endif
#endif

#ifdef __cplusplus
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern "C" {
int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
int __hipPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
int GPU(LaunchKernel)(const void *, dim3, dim3, void **, size_t, void *);
int GPU(LaunchCooperativeKernel)(const void *, dim3, dim3, void **, size_t, void *);
int cudaLaunchKernel_ptsz(const void *, dim3, dim3, void **, size_t, void *);
int hipLaunchKernel_spt(const void *, dim3, dim3, void **, size_t, void *);
int hipExtLaunchKernel(const void *, dim3, dim3, void **, size_t, void *, void *, void *, int);

struct cudaLaunchConfig_t {
  dim3 grid, block;
  size_t shared;
  void *stream, *attributes;
  unsigned attribute_count;
};
int cudaLaunchKernelExC(const cudaLaunchConfig_t *, const void *, void **);

struct LaunchParams {
  const void *kernel;
  dim3 grid, block;
  void **arguments;
  size_t shared;
  void *stream;
};
int GPU(LaunchCooperativeKernelMultiDevice)(LaunchParams *, unsigned, unsigned);
int hipExtLaunchMultiKernelMultiDevice(LaunchParams *, int, unsigned);
int hipConfigureCall(dim3, dim3, size_t, void *);
int hipLaunchByPtr(const void *);
#endif

enum { GPU(MemcpyHostToDevice) = 1, GPU(MemcpyDeviceToHost) = 2 };

int GPU(MemcpyFromSymbol)(void *, const void *, size_t, size_t, int);
int GPU(MemcpyToSymbol)(const void *, const void *, size_t, size_t, int);
int GPU(GetSymbolSize)(size_t *, const void *);
int GPU(Malloc)(void **, size_t);
int GPU(MallocManaged)(void **, size_t, unsigned);
int GPU(MallocHost)(void **, size_t);
int GPU(MallocPitch)(void **, size_t *, size_t, size_t);
int GPU(MallocAsync)(void **, size_t, void *);
int GPU(Free)(void *);
int GPU(FreeHost)(void *);
int GPU(FreeAsync)(void *, void *);
int GPU(HostRegister)(void *, size_t, unsigned);
int GPU(MemGetInfo)(size_t *, size_t *);
int GPU(Memcpy)(void *, const void *, size_t, int);
int GPU(GetDeviceCount)(int *);
int GPU(GetDevice)(int *);
int GPU(SetDevice)(int);
int GPU(DeviceSynchronize)(void);
int GPU(DeviceReset)(void);
int GPU(DeviceGetAttribute)(int *, int, int);
int GPU(DeviceSetLimit)(int, size_t);
int GPU(GetDriverEntryPoint)(const char *, void **, unsigned long long, void *);
int GPU(GetFuncBySymbol)(void **, const void *);
int GPU(GetLastError)(void);
const char *GPU(GetErrorString)(int);
int GPU(StreamCreateWithFlags)(void **, unsigned);
int GPU(StreamQuery)(void *);
int GPU(StreamBeginCapture)(void *, int);
int GPU(StreamEndCapture)(void *, void **);
int GPU(GraphInstantiateWithFlags)(void **, void *, unsigned long long);
int GPU(GraphLaunch)(void *, void *);

#ifdef __cplusplus
}
#endif
