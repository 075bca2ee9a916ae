// Past 2^32 hits: in one thread, and over many.
#include "gpu.h"

__global__ void spin(u64 rounds, unsigned *out) {
  unsigned x = THREAD_INDEX;
  for (u64 round = 0; round < rounds; ++round)
    x ^= round; // count: 13200000000
  *out = x;
}

int main() {
  unsigned *out;
  EXPECT_OK(GPU(Malloc)((void **)&out, sizeof *out));
  spin<<<1, 1>>>(4400000000, out);
  spin<<<1000, 44>>>(200000, out);
  return passed();
}
