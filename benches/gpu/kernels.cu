// The kernels on which coverage and the sanitizer are timed.
#include "timing.h"

#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

__global__ void matmul(int n, const float *a, const float *b, float *c) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n)
    return;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

__global__ void mandelbrot(int n, int limit, float *out) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  float cx = 3.0f * column / n - 2, cy = 3.0f * row / n - 1.5f, x = 0, y = 0;
  int steps = 0;
  while (steps < limit && x * x + y * y < 4) {
    float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
    ++steps;
  }
  out[row * n + column] = steps == limit ? 0 : steps;
}

#define BRANCH(k) if (value >> (k) % 31 & (k) / 31 + 1) state = state * 3 + (k); else state ^= value;
#define EIGHT(k) BRANCH(k) BRANCH(k + 1) BRANCH(k + 2) BRANCH(k + 3) BRANCH(k + 4) BRANCH(k + 5) BRANCH(k + 6) BRANCH(k + 7)

// A loop with 40 branches, which threads take at random.
__global__ void branchy(int trips, const unsigned *in, float *out) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, state = 0;
  for (int trip = 0; trip < trips; ++trip) {
    unsigned value = in[trip] * (thread + 1);
    EIGHT(0) EIGHT(8) EIGHT(16) EIGHT(24) EIGHT(32)
  }
  out[thread] = state;
}

// Thrust would otherwise allocate in each sort, which takes longer than its kernels.
struct Scratch {
  using value_type = char;
  char *memory;
  char *allocate(ptrdiff_t) { return memory; }
  void deallocate(char *, size_t) {}
};

int main() {
  const int size = 1 << 26;
  thrust::device_vector<float> xs(size, 1), ys(size, 2);
  float *x = xs.data().get(), *y = ys.data().get();
  auto nothing = [] {};
  time_on_gpu("saxpy", nothing, [=] { saxpy<<<size / 256, 256>>>(size, 2, x, y); });
  time_on_gpu("matmul", nothing, [=] { matmul<<<dim3(64, 64), dim3(16, 16)>>>(1024, x, x + (1 << 20), y); });
  time_on_gpu("mandelbrot", nothing, [=] { mandelbrot<<<dim3(256, 256), dim3(16, 16)>>>(4096, 500, y); });

  thrust::device_vector<unsigned> keys(1 << 24);
  Scratch scratch{(char *)x};
  time_on_gpu(
      "sort", [&] { thrust::tabulate(keys.begin(), keys.end(), Scramble()); },
      [&] { thrust::sort(thrust::cuda::par_nosync(scratch), keys.begin(), keys.end()); });
  check(!thrust::is_sorted(keys.begin(), keys.end()));
  // Blocks of 1,024 threads start only if the kernel has at most 64 registers.
  time_on_gpu("branchy", nothing, [&] { branchy<<<528, 1024>>>(300, keys.data().get(), y); });
}
