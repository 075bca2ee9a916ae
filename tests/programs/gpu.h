// What the test programs need of CUDA or HIP, with the vendor's headers or without.
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__HIP__) || defined(USE_HIP)
#define GPU(name) hip##name
#define IS_HIP 1
#else
#define GPU(name) cuda##name
#define IS_HIP 0
#endif

#if defined(VENDOR_HEADERS) && IS_HIP
#include <hip/hip_runtime.h>
#elif defined(VENDOR_HEADERS)
#include <cuda_runtime.h>
#else
#include "runtime_api.h"
#endif

typedef unsigned long long u64;

#define EXPECT_EQ(actual, expected)                                                          \
  do {                                                                                       \
    long long a_ = (long long)(actual), e_ = (long long)(expected);                          \
    if (a_ != e_) {                                                                          \
      fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual, a_, e_); \
      _Exit(1);                                                                              \
    }                                                                                        \
  } while (0)

#define EXPECT_OK(call) EXPECT_EQ(call, 0)

static inline int passed(void) { return puts("passed") < 0; }

#ifdef __cplusplus
template <class T> static T from_symbol(const void *shadow, size_t offset = 0) {
  T value;
  EXPECT_OK(GPU(MemcpyFromSymbol)(&value, shadow, sizeof value, offset, GPU(MemcpyDeviceToHost)));
  return value;
}

template <class T> static void to_symbol(const void *shadow, T value) {
  EXPECT_OK(GPU(MemcpyToSymbol)(shadow, &value, sizeof value, 0, GPU(MemcpyHostToDevice)));
}
#endif

#if defined(__CUDA__) || defined(__HIP__) || defined(__NVCC__)
// See tests/passes/inject.cpp.
extern "C" __device__ void *pass_variable(const char *ir) noexcept;
extern "C" __device__ void pass_counters(int count) noexcept;
#define PASS_MADE(type, ir) (*(type *)pass_variable(ir))

#ifdef __NVCC__
#define ADD(place, step) atomicAdd(&(place), step)
#else
#define ADD(place, step) __atomic_fetch_add(&(place), step, __ATOMIC_RELAXED)
#endif

// Grids of several blocks have this many threads in each.
constexpr int BLOCK = 64;

#if IS_HIP
#define THREAD_INDEX (int)(__builtin_amdgcn_workgroup_id_x() * BLOCK + __builtin_amdgcn_workitem_id_x())
#elif defined(__NVCC__)
#define THREAD_INDEX (int)(blockIdx.x * BLOCK + threadIdx.x)
#else
#define THREAD_INDEX (__nvvm_read_ptx_sreg_ctaid_x() * BLOCK + __nvvm_read_ptx_sreg_tid_x())
#endif
#endif
