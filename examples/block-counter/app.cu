// An application that knows nothing of the pass or of devshadow.

#include <cstdio>

// Five blocks, and how many of 128 threads run each when n is 100:
__global__ void triage(int *out, int n) {
  int i = __nvvm_read_ptx_sreg_tid_x(); // 0: 128
  if (i < n) {
    out[i] = i;                         // 1: 100
    if (i % 4 == 0)
      out[i] = -i;                      // 2:  25
  }                                     // 3: 100
}                                       // 4: 128

int main() {
  int *out;
  cudaError_t status = cudaMalloc(&out, 100 * sizeof *out);
  if (status != cudaSuccess) {
    printf("nothing was launched: %s\n", cudaGetErrorString(status));
    return 0;
  }
  triage<<<1, 128>>>(out, 100);
  return cudaDeviceSynchronize();
}
