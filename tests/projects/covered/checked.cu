__device__ int cell;
__global__ void find_cell(int row, int width) { cell = row * width; }

int overflow() {
  find_cell<<<1, 1>>>(65536, 65537);
  return cudaDeviceSynchronize();
}
