// Kernels for the tests of the run-time library. It has no host code of a tool.
#include "gpu.h"

#ifndef VARIABLE
#define VARIABLE "hits"
#endif

#ifdef STREAMED
#include <devshadow.h>
static DEVSHADOW_STREAM unsigned threads;
#endif

static __global__ void count() {
  ADD(PASS_MADE(u64, "@" VARIABLE " = internal addrspace(1) global i64 0"), 1);
#ifdef STREAMED
  devshadow_append(threads, THREAD_INDEX);
#endif
#ifdef MORE
  ADD((&PASS_MADE(unsigned, "@bins = internal addrspace(1) global [100 x i32] zeroinitializer"))[THREAD_INDEX], 2);
  pass_variable("@odd = internal addrspace(1) global [3 x i8] c\"abc\"");
  pass_variable("@scale = internal addrspace(4) global float 0.5");
  pass_variable("@pair = internal addrspace(1) global { i32, double } { i32 1, double 2.5 }");
  pass_variable("@large = internal addrspace(1) global [70000 x i32] zeroinitializer");
#endif
}

static __global__ void fault() { __builtin_trap(); }

#ifndef KERNEL
#define KERNEL count_kernel
extern "C" const void *fault_kernel() { return (const void *)fault; }
#endif

// The handle for launches from files that another compiler built.
extern "C" const void *KERNEL() { return (const void *)count; }

#ifdef LIBRARY
extern "C" int launch_in_library(int threads) {
  count<<<1, threads>>>();
  return GPU(GetLastError)();
}
#endif
