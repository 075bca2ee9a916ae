__managed__ int total = 1;

__global__ void add() { total += 41; }

int run() {
  add<<<1, 1>>>();
  cudaDeviceSynchronize();
  return total;
}
