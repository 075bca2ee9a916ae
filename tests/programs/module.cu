// A device image with no host code. Compiled with pinned=watched.
#include "gpu.h"

extern "C" __global__ void count() {
  u64 step = PASS_MADE(u64, "@step = internal addrspace(1) global i64 1");
  ADD(PASS_MADE(u64, "@hits = internal addrspace(1) global i64 0"), step);
  ADD(PASS_MADE(u64, "@watched = internal addrspace(1) global i64 100"), 1);
  pass_variable("@scales = internal addrspace(1) global [2 x float] [float 0.5, float 0x7FF0000000000000]");
  pass_variable("@pair = internal addrspace(1) global { i32, double } { i32 1, double 2.5 }");
}
