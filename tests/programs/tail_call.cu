// Sums must be written out before a call that has to be a function's last act.
#include "gpu.h"

__device__ int result;

__device__ __attribute__((noinline)) int keep(int x) {
  return ADD(result, x); // count: 8
}

__device__ __attribute__((noinline)) int round_up(int x) {
  while (x % 4)
    ++x; // count: 12
  [[clang::musttail]] return keep(x); // count: 8
}

__global__ void kernel() { round_up(THREAD_INDEX); }

int main() {
  kernel<<<1, 8>>>();
  EXPECT_EQ(from_symbol<int>(&result), 4 * 4 + 3 * 8);
  return passed();
}
