// For a chain of tools run by hand: kernels and variables of the source, and one of a pass.
#include "gpu.h"

__device__ int source = 1;
static __constant__ int step = 2;
extern "C" u64 hits;

namespace ns2 {
template <class T> __global__ void add(T by) {
  source += by * step;
  ADD(PASS_MADE(u64, "@hits = internal addrspace(1) global i64 3"), 1);
}
} // namespace ns2

extern "C" __global__ void twice() { source *= 2; }

int main() {
  to_symbol(&step, 5);
  ns2::add<<<1, 1>>>(4);
  twice<<<1, 1>>>();
  EXPECT_EQ(from_symbol<int>(&source), 42);
  EXPECT_EQ(from_symbol<u64>(&hits), 4);
  return passed();
}
