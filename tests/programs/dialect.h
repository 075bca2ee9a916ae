#pragma once
#define UNROLL #pragma unroll
#define UNROLL_BY(times) _Pragma("unroll")

inline __device__ unsigned lane() {
  unsigned lane;
  asm volatile("mov.u32 %0, "
               "%laneid;" : "=r"(lane));
  return lane;
}
