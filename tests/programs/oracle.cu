// The same variables, made by a pass or, with -DIN_SOURCE, declared as clang's users do.
#include "gpu.h"

#ifdef IN_SOURCE
__device__ u64 hits = 3;
__constant__ int step = 2;
inline __device__ int merged = 4;
#define HITS hits
#define STEP step
#define MERGED merged
#else
extern "C" u64 hits;
extern "C" int step, merged;
#define HITS PASS_MADE(u64, "@hits = addrspace(1) global i64 3, align 8")
#define STEP PASS_MADE(int, "@step = addrspace(4) global i32 2, align 4")
#define MERGED PASS_MADE(int, "@merged = linkonce_odr addrspace(1) global i32 4, align 4")
#endif

extern "C" __global__ void count(int *out) {
  ADD(HITS, STEP);
  out[THREAD_INDEX] = MERGED;
}

int main() {
  EXPECT_EQ(from_symbol<u64>(&hits) + from_symbol<int>(&step) + from_symbol<int>(&merged), 9);
  return passed();
}
