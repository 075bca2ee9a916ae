// One divergent function, run over the same indices on the device or, given an argument, the host.
#include "gpu.h"

__host__ __device__ unsigned wander(unsigned i) {
  unsigned steps = 0;
  if (i % 13 == 0)
    return 0;
  for (unsigned x = i; x != 1; ++steps) {
    if (x % 2 == 0) {
      x /= 2;
      continue;
    }
    x = 3 * x + 1;
    for (unsigned inner = x % 5; inner > 0 && steps < 40; --inner)
      switch ((x + inner) % 3) {
      case 0:
        steps += 2;
      case 1:
        break;
      default:
        if (x % 7 == 3 || i % 11 == 4)
          return steps;
      }
  }
  return steps > 50 ? steps : 1;
}

constexpr int N = 5003;

__global__ void kernel(unsigned *out) {
  if (THREAD_INDEX < N)
    out[THREAD_INDEX] = wander(THREAD_INDEX);
}

int main(int count, char **) {
  unsigned *out;
  if (count > 1) {
    for (int i = 0; i < N; ++i)
      wander(i);
  } else {
    EXPECT_OK(GPU(Malloc)((void **)&out, N * sizeof *out));
    kernel<<<(N + BLOCK - 1) / BLOCK, BLOCK>>>(out);
  }
  return passed();
}
