// 100 threads run before a reset and 50 after, in partial warps.
#include "covered.h"

static __device__ int same_name(int i) {
  return i * 2; // count: 150
}

__device__ int never_called() {
  return 1; // count: 0
}

template <class T> __device__ T twice(T x) {
  return x + x; // count: 300
}

__host__ __device__ int either_side(int i) {
  int side = i; // count: 152
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  side += 1; // count: 150
  if (i < 10)
    side += 2; // count: 20
#else
  side += 3; // count: 2
#endif
  return side; // count: 152
}

__global__ void kernel(int *out, int n) {
  int i = THREAD_INDEX; // count: 256
  if (i >= n)           // branch: 106 150
    return;             // count: 106
  int sum = same_name(i) + twice(i) + twice(0.5f) + either_side(i);
  for (int k = 0; k < i % 4; ++k) {
    if (k == 2)
      break; // count: 37
    sum += k; // count: 186
  }
  auto odd = [&] {
    return sum + i; // count: 75
  };
  if (i % 2)
    sum = odd();
  if (n == 100)
    sum += in_both_files(i);
#if __CUDA_ARCH__ == 800 || defined(__gfx1030__)
  if (i == 3)
    sum = 0;
#endif
  out[i] = sum; // count: 150
}

void launch_other(int *out);

int main() {
  for (int n = 100; n > 0; n -= 50) {
    int *out;
    EXPECT_OK(GPU(Malloc)((void **)&out, 128 * sizeof *out));
    kernel<<<2, BLOCK>>>(out, n);
    either_side(n);
    if (n == 100)
      EXPECT_OK(GPU(DeviceReset)());
    else
      launch_other(out);
  }
  return in_both_files(-1) + passed();
}
