// A kernel that is half-way when the program waits for another stream, and that then faults.
#include "gpu.h"

#include <unistd.h>

__global__ void quick() {}

__global__ void waits(volatile int *go, int *sums) {
  for (int i = 0; i < 100; ++i)
    sums[i] += sums[i + 1];
  for (long long end = clock64() + 8000000000; !*go && clock64() < end;) {}
  if (*go)
    __trap();
  sums[0] = 1;
}

int main() {
  int *go, *sums;
  cudaStream_t one, other;
  EXPECT_OK(cudaMallocHost(&go, sizeof *go));
  EXPECT_OK(cudaMalloc(&sums, 101 * sizeof *sums));
  EXPECT_OK(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
  EXPECT_OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  *go = 0;
  quick<<<1, 5, 0, other>>>();
  EXPECT_OK(cudaStreamSynchronize(other));
  waits<<<1, 32, 0, one>>>(go, sums);
  usleep(300000);
  quick<<<1, 1, 0, other>>>();
  EXPECT_OK(cudaStreamSynchronize(other));
  *go = 1;
  return !cudaDeviceSynchronize();
}
