// What the programs that tests/suite/counting.rs generates have in common.
#include "gpu.h"

#define MARKED (&PASS_MADE(u64, "@marked = addrspace(1) global [24 x i64] zeroinitializer, !devshadow !0\n!0 = !{!\"counter\"}"))
#define ATOMIC (&PASS_MADE(u64, "@atomic = addrspace(1) global [24 x i64] zeroinitializer"))
#define COUNT(index, step) (ADD(MARKED[index], step), ADD(ATOMIC[index], step))

extern "C" u64 marked[24], atomic[24];

// Every loop and jump takes fuel, so every kernel ends.
struct State {
  unsigned value;
  int fuel;
};

static inline __device__ unsigned roll(State &s) { return (s.value = s.value * 1664525 + 1013904223) >> 16; }

#ifndef BOUNDS
#define BOUNDS
#endif

// The threads of a `group` start alike, and so take the same branches.
#define KERNEL(function)                                                   \
  __global__ BOUNDS void kernel(unsigned *out, int group) {                \
    State s = {THREAD_INDEX / group * 2654435761u, 1500};                  \
    for (int i = 0; i < 20; ++i)                                           \
      function(s);                                                         \
    out[THREAD_INDEX] = s.value;                                           \
  }

template <class... Kernels> int run_all(Kernels... kernels) {
  unsigned *out;
  EXPECT_OK(GPU(Malloc)((void **)&out, 2048 * sizeof *out));
  void (*list[])(unsigned *, int) = {kernels...};
  for (auto *kernel = list; *kernel; ++kernel) {
    (*kernel)<<<1, 1>>>(out, 1);
    (*kernel)<<<3, 45>>>(out, 1);
    (*kernel)<<<1, 1024>>>(out, 32);
    (*kernel)<<<2, 256>>>(out, 5);
    EXPECT_OK(GPU(GetLastError)());
  }
  for (int index = 0; index < 24; ++index)
    EXPECT_EQ(from_symbol<u64>(marked, index * 8), from_symbol<u64>(atomic, index * 8));
  return passed();
}
