// A managed counter, built by nvcc and by clang with devshadow.
#include "timing.h"

__managed__ unsigned long long counter;

__global__ void count() { atomicAdd(&counter, 1); }

int main() {
  time_on_gpu("managed", [] {}, [] { count<<<1 << 16, 256>>>(); });
  check(counter != 15ull << 24);
}
