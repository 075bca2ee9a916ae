// What happens around a finding. The argument names a scenario.
#include "gpu.h"

#include <in_system_folder.h>
#include <string.h>
#include <unistd.h>

__device__ volatile int sink;

__global__ void put(char *cells, int row, int width) { cells[(long)(row * width) << 12] = 1; }

__global__ void crowd(int width) { sink = (THREAD_INDEX + 2) * width; }

__global__ void linger(int most, long trips) {
  sink = most + 1;
  while (trips-- > 0 && sink != 1) {}
}

__device__ __attribute__((noinline)) int twice(int value) { return value * 2; }
__device__ __attribute__((noinline)) int thrice(int value) { return value * 3; }
__device__ int (*volatile chosen)(int) = thrice;
__global__ void direct(int value) { sink = twice(value); }
__global__ void indirect(int value) { sink = chosen(value); }

__global__ void library(int value) { sink = systems_square(value); }

// Without a bound, its checks would take it past the 64 registers that a block of 1,024 allows.
__global__ void large(const int *in, int *out, int n) {
  int values[48], sum = 0;
#pragma unroll
  for (int i = 0; i < 48; ++i)
    values[i] = in[i * n];
  for (int round = 0; round < n; ++round)
#pragma unroll
    for (int i = 0; i < 48; ++i)
      sum += values[i] = values[i] * n + values[(i + 7) % 48];
  *out = sum;
}

int main(int, char **arguments) {
  auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
  const int most = 0x7fffffff;
  char *cells;
  EXPECT_OK(GPU(Malloc)((void **)&cells, 4096));
  if (is("crash")) {
    put<<<1, 1>>>(cells, 65536, 98304);
    // No exit handler has a chance.
    GPU(DeviceSynchronize)();
    abort();
  } else if (is("endless")) {
    linger<<<1, 1>>>(most, 1L << 26);
    // Ends the process while the kernel runs.
    ualarm(900000, 0);
  } else if (is("crowd")) {
    crowd<<<16384, BLOCK>>>(most);
    EXPECT_OK(GPU(DeviceReset)());
    crowd<<<16384, BLOCK>>>(most);
  } else if (is("unwaited")) {
    crowd<<<1, 1>>>(most);
    return passed();
  } else if (is("callees")) {
    direct<<<1, 1>>>(most);
    indirect<<<1, 1>>>(most);
  } else if (is("header")) {
    library<<<1, 1>>>(most);
    volatile int on_host = most;
    on_host = systems_square(on_host);
  } else if (is("large")) {
    static const char zeros[4096] = {};
    EXPECT_OK(GPU(Memcpy)(cells, zeros, sizeof zeros, GPU(MemcpyHostToDevice)));
    large<<<1, 1024>>>((int *)cells, (int *)cells + 1000, 3);
  }
  EXPECT_OK(GPU(GetLastError)());
  EXPECT_OK(GPU(DeviceSynchronize)());
  return passed();
}
