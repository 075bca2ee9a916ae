// Code that nvcc takes, and clang takes only with `--nvcc-compat`.
#include <cmath>
#include <cstdio>
#include <cuda_fp16.h>

struct Data {
  char byte;
  short pair;
  float word;
  double wide;
  int4 quad;
};

__device__ Data from = {-3, -300, 1.5f, -2.5, {1, 2, 3, 4}}, to;
__device__ __half halves[2];

__global__ void copy() {
  __stcs(&to.byte, __ldca(&from.byte));
  __stcg(&to.pair, __ldcs(&from.pair));
  __stcs(halves, __ldcs(halves + 1));
  __stwb(&to.word, __ldlu(&from.word));
  __stwt(&to.wide, __ldcv(&from.wide));
  __stcs(&to.quad, __ldca(&from.quad));
}

int main(int count, char **) {
  printf("%d %u %zu %g %g %d\n", min(count, -1), max(count, 4000000000u), min(sizeof(int), sizeof(char)),
         max(NAN, 2.f), min(0.5f, 0.25), int(isfinite(1.0 / count)));
  copy<<<1, 1>>>();
  Data data{};
  cudaMemcpyFromSymbol(&data, to, sizeof data);
  printf("%d %d %g %g %d %d\n", data.byte, data.pair, data.word, data.wide, data.quad.x, data.quad.w);
  return __CUDACC_VER_MAJOR__ < 12;
}
