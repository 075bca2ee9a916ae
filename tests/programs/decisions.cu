// The same decisions on the device or, with an argument, on the host.
#include "gpu.h"

#define EITHER(a, b) (a || b)

extern "C" __host__ __device__ int decide(int i) {
  int sum = 0;
  if (i % 2 && (i % 3 || i > 1000))
    sum += 1;
  for (int k = 0; k < 300 && k < i; ++k)
    sum += EITHER(k == 7, i % 5 == 0);
  if (i < 0 && sum > 3)
    sum = 0;
  if ((i & 1 || i & 2) && (i & 4 || i & 8) && (i & 16 || i & 32) && (i & 64 || i & 128))
    sum += 2;
  return sum;
}

__global__ void kernel(int *out) { out[THREAD_INDEX] = decide(THREAD_INDEX); }

int main(int count, char **) {
  int *out;
  if (count == 1) {
    EXPECT_OK(GPU(Malloc)((void **)&out, 5 * BLOCK * sizeof *out));
    kernel<<<5, BLOCK>>>(out);
  }
  for (int i = 0; count > 1 && i < 5 * BLOCK; ++i)
    decide(i);
  return passed();
}
