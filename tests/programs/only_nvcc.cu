// Clang cannot compile this. The lines that say NEVER do not run.
#include <cstdio>
#ifdef __clang__
#error "not with clang"
#endif

__device__ __forceinline__ int at_most(int value, int top) {
  if (value > top)
    return top; // NEVER
  return value;
}

__device__ int unused(int value) { // NEVER
  return value * 7; // NEVER
}

__global__ void choose(int *out, int count, int mode) {
  int value = threadIdx.x;
  if (value < 0)
    value = -value; // NEVER
  value = at_most(value, 1000);
  for (int i = 0; i < count; i++) {
    if (i == 3)
      break;
    if (mode == 9)
      continue; // NEVER
    asm("{ add.s32 %0, %0, 1; }" : "+r"(value));
  }
  switch (mode) {
  case 0:
    value += 1; // NEVER
    break; // NEVER
  case 1:
    value *= 2;
    break;
  default:
    value = unused(value); // NEVER
  }
  out[threadIdx.x] = value;
}

int main() {
  int *out, values[2] = {};
  cudaMalloc(&out, sizeof values);
  choose<<<1, 2>>>(out, 5, 1);
  cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
  printf("%d %d\n", values[0], values[1]);
}
