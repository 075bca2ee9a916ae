// With -DSIZE or -DEXISTENCE, the two architectures get different variables.
#include "gpu.h"

__global__ void count() {
#if __CUDA_ARCH__ == 900 || defined(__gfx90a__)
  ADD(PASS_MADE(u64, "@hits = addrspace(1) global [2 x i64] zeroinitializer"), 1);
#elif defined(SIZE)
  ADD(PASS_MADE(u64, "@hits = addrspace(1) global [3 x i64] zeroinitializer"), 1);
#endif
}
