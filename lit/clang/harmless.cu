// CUDA and HIP with nothing to expose compile to the same bytes as without the plugin.
// DEFINE: %{compile} =
// DEFINE: %{same} = %{compile} -o %t.without && %{compile} %devshadow -o %t.with && cmp %t.without %t.with

// REDEFINE: %{compile} = %cuda_with_headers -cuid=a -O2 -c %programs/stock.cu
// RUN: %{same}
// REDEFINE: %{compile} = %cuda_with_headers -cuid=a -O0 -fgpu-rdc -c %programs/stock.cu
// RUN: %{same}
// REDEFINE: %{compile} = %hip -cuid=a -O2 -c %s
// RUN: %{same}
// REDEFINE: %{compile} = %hip -cuid=a -O2 -fgpu-rdc -Xarch_host -fsanitize=address -c %s
// RUN: %{same}

// So does the same code as IR of unknown age.
// RUN: %cuda_with_headers -O2 %device_ir %programs/stock.cu > %t.ll
// RUN: %opt -passes=verify %t.ll -o %t.without && %opt -passes=devshadow %t.ll -o %t.with && cmp %t.without %t.with
// RUN: %hip -O0 -fgpu-rdc %device_ir %s > %t.ll
// RUN: %opt -passes=verify %t.ll -o %t.without && %opt -passes=devshadow %t.ll -o %t.with && cmp %t.without %t.with

#include "gpu.h"

__device__ int plain;
__managed__ int managed = 1;
static __device__ int own, device_only;

int read_own() { return from_symbol<int>(&own) + managed; }

__global__ void k() {
  static int calls;
  plain += ++calls + own + managed + device_only++;
}
