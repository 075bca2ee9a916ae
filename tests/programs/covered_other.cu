#include "covered.h"

static __device__ int same_name(int i) {
  return i * 3; // count: 10
}

__device__ __attribute__((noinline)) void leave_if(bool leaving) {
  if (leaving) {
#if IS_HIP
    asm volatile("s_endpgm");
#else
    asm volatile("exit;");
#endif
  }
}

__global__ void other(int *out) {
  int i = THREAD_INDEX;
  out[i] = same_name(in_both_files(i));
  for (int k = 0; k < 5; ++k) {
    out[i] += k; // count: 43
    leave_if(i == 7 - k * 4);
  }
}

void launch_other(int *out) { other<<<1, 10>>>(out); }
