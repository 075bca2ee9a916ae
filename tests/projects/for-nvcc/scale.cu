__device__ int clamp(int value);

__global__ void scale_each(int *values, int factor) {
  int value = values[threadIdx.x] * factor;
  values[threadIdx.x] = clamp(value);
}

extern "C" int scale(int value, int factor) {
  int *cell;
  cudaMalloc(&cell, sizeof value);
  cudaMemcpy(cell, &value, sizeof value, cudaMemcpyHostToDevice);
  scale_each<<<1, 1>>>(cell, factor);
  cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}
