// A correct program that uses much of CUDA and none of devshadow.
#include <cassert>
#include <cstdio>
#include <new>

struct Shape {
  __device__ virtual float area() const = 0;
};
struct Square : Shape {
  float side;
  __device__ Square(float side) : side(side) {}
  __device__ float area() const override { return side * side; }
};

__device__ int plain = 1, host_never_uses;
__constant__ float weights[4];
static __device__ int own = 2, device_only = 3;
inline __device__ int inlined = 4;
template <class T> __device__ T typed;
__device__ const char *text = "text";

int read_own() {
  int value;
  cudaMemcpyFromSymbol(&value, own, sizeof value);
  return value;
}

__global__ void kernel(float *out, cudaTextureObject_t texture, Shape **shape) {
  static int calls;
  __shared__ float tile[32];
  *shape = new Square(*out);
  tile[threadIdx.x] = sinf(*out) + sin((double)*out) + tex1D<float>(texture, 0) + shape[threadIdx.x]->area();
  assert(++calls > 0);
  printf("%s %d\n", text, plain++ + own++ + device_only++ + inlined++ + typed<int>++);
  *out = tile[1] * weights[threadIdx.x];
}

int main() {
  kernel<<<1, 1>>>(nullptr, 0, nullptr);
}
