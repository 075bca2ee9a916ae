// As memory.cu, for what only a real GPU can run.
#include <cstdio>
#include <cstring>
#include <cuda.h>

__global__ void dynamic(int *out) {
  extern __shared__ int cells[];
  cells[threadIdx.x] = 1;
  __syncthreads();
  *out = cells[0];
}

__global__ void staged(float4 *out, int floats) {
  extern __shared__ float4 raw[];
  float *cell = (float *)raw + floats;
  *(float4 *)cell = *out;
  __syncthreads();
  out[threadIdx.x] = raw[threadIdx.x];
}

__global__ void cached(float4 *out, const float4 *in) { *out = __ldg(in); }

__global__ void guarded(int *out, const int *in, int last) {
  int value = 0;
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.nc.s32 %0, [%1+4]; }"
               : "+r"(value)
               : "l"(in + threadIdx.x), "r"(int(threadIdx.x <= last)));
  *out = value;
}

__global__ void copied(int *out, const int4 *in, int count, int shift) {
  __shared__ int4 tile[32];
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x + shift);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;" ::"r"(to), "l"(in + threadIdx.x),
               "r"(threadIdx.x < count ? 16 : 0)
               : "memory");
  *out = tile[threadIdx.x].x;
}

__global__ void put(int *p, int index) { p[index] = 1; }

__global__ void slowly(int *p, int index) {
  for (long long start = clock64(); clock64() - start < 20000;)
    ;
  p[index] = 1;
}

// Two streams take blocks from one pool, far ahead of the GPU, and reuse what the other has freed.
static void churn() {
  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams)
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  for (int trip = 0; trip < 4000; ++trip) {
    int *p, count = 1 + trip * 7919 % (trip % 3 ? 1000 : 900000);
    cudaStream_t stream = streams[trip / 5 % 2];
    cudaMallocAsync(&p, 4 * count, stream);
    slowly<<<1, 1, 0, stream>>>(p, count - 1);
    cudaFreeAsync(p, stream);
  }
}

static void replay_temporary() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  int *p;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&p, 4, stream);
  put<<<1, 1, 0, stream>>>(p, 0);
  cudaFreeAsync(p, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&instance, graph, 0);
  for (int replay = 0; replay < 3; ++replay)
    cudaGraphLaunch(instance, stream);
}

static int encode(int *p, cuuint64_t rows) {
  decltype(cuTensorMapEncodeTiled) *function;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&function, 12000, 0);
  CUtensorMap map;
  cuuint64_t lengths[] = {20, rows}, strides[] = {80};
  cuuint32_t tile[] = {4, 1}, steps[] = {1, 1};
  return function(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, p, lengths, strides, tile, steps, {}, {}, {}, {});
}

int main(int argc, char **argv) {
  auto is = [&](const char *name) { return !strcmp(argv[1], name); };
  int bad = argc > 2, *out, *p;
  cudaMalloc(&out, 512);
  cudaMalloc(&p, 400);
  if (is("dynamic"))
    dynamic<<<1, 100, 400 - 4 * bad>>>(out);
  if (is("staged"))
    staged<<<1, 1, 64>>>((float4 *)out, 4 - bad);
  if (is("ldg"))
    cached<<<1, 1>>>((float4 *)out, (float4 *)(p + 4 + bad));
  if (is("guarded"))
    guarded<<<1, 128>>>(out, p, 98 + bad);
  if (is("async-read"))
    copied<<<1, 32>>>(out, (int4 *)p, 25 + bad, 0);
  if (is("async-write"))
    copied<<<1, 32>>>(out, (int4 *)p, 25, bad);
  if (is("one-based"))
    put<<<1, 1>>>(p - 1, 1 - bad);
  if (is("churn"))
    churn();
  if (is("temporary"))
    replay_temporary();
  if (is("tensor") && encode(p, 5 + bad))
    return 4;
  return cudaGetLastError() || cudaDeviceSynchronize() ? 3 : puts("passed") < 0;
}
