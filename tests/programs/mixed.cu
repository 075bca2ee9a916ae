// Three units under -fgpu-rdc, of which one has a pass's variable and one never met devshadow.
#include "gpu.h"

#include <devshadow.h>

__device__ int stock(), untouched();

#if defined(STOCK)
__device__ int stock_calls;
__device__ int stock() { return ADD(stock_calls, 1), 2; }
int read_stock() { return from_symbol<int>(&stock_calls); }
#elif defined(NOTHING_TO_EXPOSE)
__device__ int three = 3;
__device__ int untouched() { return three; }
#else
extern "C" u64 hits;
static DEVSHADOW_DEVICE int marked;
int read_stock();

__global__ void count() {
  ADD(PASS_MADE(u64, "@hits = internal addrspace(1) global i64 0"), stock() * untouched());
  ADD(marked, 1);
}

int main() {
  count<<<1, 32>>>();
  EXPECT_EQ(from_symbol<u64>(&hits), 32 * 6);
  EXPECT_EQ(from_symbol<int>(&marked), 32);
  EXPECT_EQ(read_stock(), 32);
  return passed();
}
#endif
