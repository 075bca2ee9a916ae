// `app CASE bad` overruns an array, three calls away from where it is known.
#include "gpu.h"

__device__ void put(volatile int *unused, volatile int *cells, int index, int depth);

#ifndef ONLY_CALLER
__device__ __attribute__((noinline)) void put(volatile int *unused, volatile int *cells, int index, int depth) {
  if (depth == 0)
    cells[index] = 1;
  else
    put(unused, cells + 1, index - 1, depth - 1), *cells += 1;
}
#endif

#ifndef ONLY_CALLEE
__device__ int totals[8];

__global__ void kernel(char kind, int *heap, int index) {
  __shared__ int tile[8];
  int own[8] = {};
  if (kind == 's')
    put(own, tile, index, 2);
  else
    put(tile, kind == 'l' ? own : kind == 'v' ? totals : heap, index, 2);
}

int main(int argc, char **argv) {
  void *heap;
  EXPECT_OK(GPU(Malloc)(&heap, 32));
  kernel<<<1, 1>>>(argv[1][0], (int *)heap, 5 + argc);
  return GPU(DeviceSynchronize)() ? 3 : passed();
}
#endif
