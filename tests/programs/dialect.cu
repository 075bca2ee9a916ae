// Each part is in nvcc's dialect, and none compiles with clang as it stands.
#include <cstdio>
#include <cuda/barrier>

#include "dialect.h"

struct Counter {
  __device__ Counter() : value(7) {}
  int value;
};

template <class T> struct Box {
  __host__ __device__ T twice(T value);
};
template <class T> T Box<T>::twice(T value) { return 2 * value; }

struct Pair {
  __host__ __device__ int sum();
  int left, right;
};
int Pair::sum() { return left + right; }

inline int on_host() { return 1; }
#pragma nv_exec_check_disable
template <class T> __host__ __device__ T pick(T value) { return value ? value : on_host(); }

__global__ void all(int *out, int factor) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  static __shared__ Counter first, more[2];
  if (threadIdx.x == 0)
    init(&barrier, blockDim.x), first.value = 1, more[1].value = 2;
  __syncthreads();
  barrier.arrive_and_wait();
  auto seen = [=] { return first.value + more[1].value; };
  unsigned one, two;
  asm("mov.u32 %0, 1; mov.u32 %1, 2;" : "=r"(one) "=r"(two));
  int sum = 0;
  UNROLL
  for (int i = 0; i < 2; i++) {
    UNROLL_BY(2)
    for (int j = 0; j < 4; j++)
      sum += pick(1 + j);
  }
  if (lane() == 40)
    sum = 0;
  out[lane()] = (sum + seen() + Box<int>().twice(one) + Pair{3, int(two)}.sum() + int(lane())) * factor;
}

int main(int count, char **) {
  int *out, values[2];
  cudaMalloc(&out, sizeof values);
  all<<<1, 2>>>(out, count > 1 ? 1 << 30 : 1);
  cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
  printf("%d %d\n", values[0], values[1]);
}

template <int N> struct Outer {
  template <int A, int B> static __device__ void inner(int *p, int q) { *p = A + B + q; }
};
template <int N> __global__ void dependent(int *p) { Outer<N>::inner<N, N>(p, 1); }
template __global__ void dependent<1>(int *);
