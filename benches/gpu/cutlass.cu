// Matrix products from CUTLASS on which coverage is timed.
#include "timing.h"

#include <cutlass/gemm/device/gemm.h>

using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Half = cutlass::half_t;

template <class Gemm> void time_product(const char *name, int n, void *a, void *b, float *c) {
  using In = typename Gemm::ElementA;
  typename Gemm::Arguments arguments({n, n, n}, {(In *)a, n}, {(In *)b, n}, {c, n}, {c, n}, {1, 0});
  time_on_gpu(name, [] {}, [&] { check(int(Gemm()(arguments))); });
}

int main() {
  const size_t bytes = 4096 * 4096 * sizeof(float);
  float *a, *b, *c;
  check(cudaMalloc(&a, bytes) || cudaMalloc(&b, bytes) || cudaMalloc(&c, bytes));
  check(cudaMemset(a, 0x3c, bytes) || cudaMemset(b, 0x3c, bytes));
  using namespace cutlass;
  using gemm::GemmShape;
  time_product<gemm::device::Gemm<float, Columns, float, Rows, float, Rows>>("cutlass-float", 2048, a, b, c);
  time_product<gemm::device::Gemm<Half, Rows, Half, Columns, float, Rows, float, arch::OpClassTensorOp, arch::Sm80,
                                  GemmShape<128, 128, 32>, GemmShape<64, 64, 32>, GemmShape<16, 8, 16>>>(
      "cutlass-tensor", 4096, a, b, c);
}
