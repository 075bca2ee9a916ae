// The problem itself: this prints an error without devshadow, and 32 with it.
#include "gpu.h"

u64 hits;

__global__ void count() { ADD(PASS_MADE(u64, "@hits = addrspace(1) global i64 0"), 1); }

int main() {
  count<<<1, 32>>>();
  u64 value = 0;
  auto status = GPU(MemcpyFromSymbol)(&value, (const void *)&hits, sizeof value, 0, GPU(MemcpyDeviceToHost));
  printf("%s: %llu\n", GPU(GetErrorString)(status), value);
}
