// Compiled several times, with -DSTART=N: each copy has its own `hits`.
#include "gpu.h"

#define TEXT_(x) #x
#define TEXT(x) TEXT_(x)
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#ifndef LINKAGE
#define LINKAGE internal
#endif

extern "C" u64 hits;

__global__ void JOIN(count_, START)() {
  ADD(PASS_MADE(u64, "@hits = " TEXT(LINKAGE) " addrspace(1) global i64 " TEXT(START)), 1);
}

extern "C" __attribute__((visibility("default"))) u64 JOIN(from_, START)(int threads) {
  JOIN(count_, START)<<<1, threads>>>();
  return from_symbol<u64>(&hits);
}
