// The same adds to a variable marked "counter" and to one that stays atomic.
#include "gpu.h"

#define MARKED (&PASS_MADE(u64, "@marked = addrspace(1) global [3 x i64] zeroinitializer, !devshadow !0\n!0 = !{!\"counter\"}"))
#define ATOMIC (&PASS_MADE(u64, "@atomic = addrspace(1) global [3 x i64] zeroinitializer"))
#define COUNT(index, step) (ADD(MARKED[index], step), ADD(ATOMIC[index], step))

#define CLEARED PASS_MADE(u64, "@cleared = internal addrspace(1) global i64 9, !devshadow !0\n!0 = !{!\"counter\"}")

extern "C" u64 marked[3], atomic[3], cleared;

// Device code can see this counter, so no add may move.
__global__ void clear_then_count() {
  if (THREAD_INDEX == 0)
    CLEARED = 0;
#ifdef __CUDA_ARCH__
  __nvvm_bar_warp_sync(~0u);
#endif
  ADD(CLEARED, 1);
}

__global__ void kernel(int n) {
  int i = THREAD_INDEX;
  COUNT(0, 1);
  if (i >= n)
    return;
  for (int k = 0; k < i % 37; ++k)
    if ((i + k) % 3)
      COUNT(1, (u64)k << (i % 40));
  COUNT(i % 3, 2);
  // Equal steps that are known only at run time become one product.
  COUNT(2, i), COUNT(2, i), COUNT(1, i), COUNT(2, i);
}

// Enough warps that many meet in each copy of the counter.
__global__ void crowd() {
  COUNT(0, 1);
  if (THREAD_INDEX % 3 == 0)
    COUNT(1, THREAD_INDEX);
}

int main() {
  kernel<<<20, BLOCK>>>(1201);
  crowd<<<2000, BLOCK>>>();
  for (int index = 0; index < 3; ++index)
    EXPECT_EQ(from_symbol<u64>(marked, index * 8), from_symbol<u64>(atomic, index * 8));
  EXPECT_EQ(from_symbol<u64>(marked), 1280 + 2 * 401 + 2000 * BLOCK);
  clear_then_count<<<1, 32>>>();
  EXPECT_EQ(from_symbol<u64>(&cleared), 32);
  return passed();
}
