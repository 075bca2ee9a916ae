// Transposes a matrix in two ways. It knows nothing of the tool.

#include <cstdio>

constexpr int N = 32;

__global__ void by_rows(const float *in, float *out) {
  int row = blockIdx.x, column = threadIdx.x;
  float value = in[row * N + column];
  out[column * N + row] = value;
}

__global__ void by_columns(const float *in, float *out) {
  int row = threadIdx.x, column = blockIdx.x;
  float value = in[row * N + column];
  out[column * N + row] = value;
}

int main() {
  float *matrices;
  cudaMalloc(&matrices, 2 * N * N * sizeof(float));
  by_rows<<<N, N>>>(matrices, matrices + N * N);
  by_columns<<<N, N>>>(matrices, matrices + N * N);
  if (cudaError_t error = cudaDeviceSynchronize()) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
}
