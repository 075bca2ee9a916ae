// Compiled once for each PART under -fgpu-rdc. See linked_main.cpp.
#include "gpu.h"

#define TOTAL PASS_MADE(u64, "@total = linkonce_odr addrspace(1) global i64 0")

__device__ void helper();
__device__ int plain(int);

#if PART == 1
__global__ void first() {
  ADD(TOTAL, 1);
  ADD(PASS_MADE(u64, "@\"dotted.name\" = addrspace(1) global i64 0"), 1);
  helper();
  // The host has a function, a variable and a C library function of these names.
  ADD(PASS_MADE(u64, "@answer = addrspace(1) global i64 0"), 1);
  ADD(PASS_MADE(u64, "@setting = addrspace(1) global i64 0"), 1);
  ADD(PASS_MADE(u64, "@clock = addrspace(1) global i64 0"), 1);
}
void launch_first() { first<<<1, 32>>>(); }

#elif PART == 2
extern "C" u64 total;
__global__ void second() {
  ADD(TOTAL, plain(5));
  ADD(PASS_MADE(u64, "@\"dotted.name\" = external addrspace(1) global i64"), 1);
}
u64 launch_second() {
  second<<<1, 32>>>();
  return from_symbol<u64>(&total);
}

#elif PART == 3
// Only device functions: clang emits no registration.
extern "C" u64 calls;
__device__ void helper() {
  ADD(TOTAL, 100);
  ADD(PASS_MADE(u64, "@calls = internal addrspace(1) global i64 0"), 1);
  ADD(PASS_MADE(u64, "@helped = addrspace(1) global i64 0"), 2);
}
u64 helper_calls() { return from_symbol<u64>(&calls); }

#elif PART == 4
// Nothing is instrumented.
__device__ int plain(int x) { return 2 * x; }

#elif PART == 5
extern "C" int answer() { return 42; }
extern "C" {
int setting = 7;
}
#endif
