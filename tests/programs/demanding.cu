// Launches that are at a limit of the GPU in the plain build. The argument names one.
#include "gpu.h"

#include <string.h>

// Under -fgpu-rdc, another unit could call it.
__device__ __attribute__((noinline)) float soften(const float *knees, int at) {
  return knees[at] > 2 ? knees[at + 1] : knees[at] * knees[at + 2];
}

// It needs nearly all of the 64 registers that a block of 1,024 threads allows.
extern "C" __global__ void wide(float *cells, int rounds, int pitch) {
  constexpr int TAPS = 39;
  float taps[TAPS];
#pragma unroll
  for (int i = 0; i < TAPS; ++i)
    taps[i] = cells[THREAD_INDEX + i * 1024];
  for (int round = 0; round < rounds; ++round) {
    float gain = soften(cells, round * pitch + THREAD_INDEX);
#pragma unroll
    for (int i = 0; i < TAPS; ++i)
      taps[i] = taps[i] * gain + taps[(i + 3) % TAPS];
  }
#pragma unroll
  for (int i = 0; i < TAPS; ++i)
    cells[THREAD_INDEX + i * 1024] = taps[i];
}

__device__ unsigned arrivals, impatient;

// Every block waits for all the others, though not for ever.
extern "C" __global__ void meet(float *sums, const int *starts, int rows, unsigned blocks) {
  for (int row = THREAD_INDEX; row < rows; row += 4096)
    for (int at = starts[row]; at < starts[row + 1]; ++at) {
      sums[row] += sums[at] < 0 ? sums[starts[at]] / (at % 7 + 1) : sums[at * 2 + row];
    }
  if (THREAD_INDEX % BLOCK == 0) {
    ADD(arrivals, 1);
    for (int polls = 0; __atomic_load_n(&arrivals, __ATOMIC_RELAXED) < blocks; ++polls)
      if (polls == 1 << 19) {
        impatient = 1;
        break;
      }
  }
}

__device__ int descend(const int *steps, int depth) {
  if (depth == 0)
    return 0;
  int below = descend(steps + 1, depth - 1), aside = descend(steps, steps[depth]);
  return below < aside ? below * steps[0] : aside - depth;
}

extern "C" __global__ void deep(int *steps, int depth) { steps[1000] = descend(steps, depth); }

int main(int count, char **arguments) {
  auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
  static const char zeros[1 << 18] = {};
  void *memory;
  EXPECT_OK(GPU(Malloc)(&memory, sizeof zeros));
  EXPECT_OK(GPU(Memcpy)(memory, zeros, sizeof zeros, GPU(MemcpyHostToDevice)));
  if (is("wide")) {
    wide<<<1, 1024>>>((float *)memory, 3, 5);
#ifdef HAS_GPU
  } else if (is("meet")) {
    const int MULTIPROCESSORS = 16, THREADS_ON_EACH = 39;
    int multiprocessors, threads;
    EXPECT_OK(GPU(DeviceGetAttribute)(&multiprocessors, MULTIPROCESSORS, 0));
    EXPECT_OK(GPU(DeviceGetAttribute)(&threads, THREADS_ON_EACH, 0));
    unsigned blocks = multiprocessors * threads / BLOCK;
    meet<<<blocks, BLOCK>>>((float *)memory, (int *)memory, 100, blocks);
    EXPECT_EQ(from_symbol<unsigned>(&impatient), 0);
#endif
  } else if (is("deep")) {
    // Prints each depth that works, and ends at the first that does not.
    if (count > 2)
      EXPECT_OK(GPU(DeviceSetLimit)(0, atoi(arguments[2])));
    for (int depth = 1; depth < 200; ++depth) {
      deep<<<1, 32>>>((int *)memory, depth);
      if (GPU(DeviceSynchronize)())
        break;
      printf("%d\n", depth);
    }
    return 0;
  }
  EXPECT_OK(GPU(GetLastError)());
  EXPECT_OK(GPU(DeviceSynchronize)());
  return passed();
}
