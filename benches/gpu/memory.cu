// The kernels on which checks of addresses are timed, with 100,000 allocations live.
#include "timing.h"

#include <random>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

__global__ void naive(int n, const float *a, const float *b, float *c) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

constexpr int TILE = 16;

__global__ void tiled(int n, const float *a, const float *b, float *c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; ++k)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// A matrix of compressed rows times a vector, with one thread for each row.
__global__ void sparse(const int *starts, const int *columns, const float *values, const float *x, float *y) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; ++i)
    sum += values[i] * x[columns[i]];
  y[row] = sum;
}

struct Node {
  Node *next;
  float value;
};

__global__ void link(int count, Node **nodes, const int *order) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    *nodes[order[i]] = {nodes[order[(i + 1) % count]], 1};
}

// Each step leads to another allocation.
__global__ void chase(int steps, Node **nodes, float *sums) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (Node *node = nodes[i]; steps-- > 0; node = node->next)
    sum += node->value;
  sums[i] = sum;
}

template <class T> T *on_device(const std::vector<T> &values) {
  T *copy;
  check(cudaMalloc(&copy, values.size() * sizeof(T)));
  check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

int main() {
  const int size = 1 << 26, count = 100000, rows = 1 << 20, row_length = 16;
  std::mt19937 random;
  std::vector<Node *> nodes(count);
  for (Node *&node : nodes)
    check(cudaMalloc(&node, sizeof(Node)));
  std::vector<int> order(count), starts(rows + 1), columns(rows * row_length);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  std::generate(starts.begin(), starts.end(), [start = -row_length]() mutable { return start += row_length; });
  std::generate(columns.begin(), columns.end(), [&] { return random() % rows; });

  std::vector<float> ones(size, 1);
  float *x = on_device(ones), *y = on_device(ones), *z = on_device(ones);
  int *row_starts = on_device(starts), *row_columns = on_device(columns);
  Node **all = on_device(nodes);
  link<<<count / 256 + 1, 256>>>(count, all, on_device(order));

  auto time = [](const char *name, auto work) { time_on_gpu(name, [] {}, work); };
  time("memory-saxpy", [=] { saxpy<<<size / 256, 256>>>(size, 2, x, y); });
  time("memory-naive", [=] { naive<<<dim3(64, 64), dim3(16, 16)>>>(1024, x, z, y); });
  time("memory-tiled", [=] { tiled<<<dim3(64, 64), dim3(TILE, TILE)>>>(1024, x, z, y); });
  time("memory-launches", [=] {
    for (int launch = 0; launch < 1000; ++launch)
      saxpy<<<1, 32>>>(32, 2, x, y);
  });
  time("memory-sparse", [=] { sparse<<<rows / 256, 256>>>(row_starts, row_columns, x, z, y); });
  time("memory-chase", [=] { chase<<<count / 256, 256>>>(256, all, y); });
}
