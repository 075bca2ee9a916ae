// `__managed__` as nvcc takes it. What this prints must not depend on the compiler.
#include "gpu.h"

#if IS_HIP
#include <devshadow.h>
#undef __managed__
#define __managed__ DEVSHADOW_MANAGED
#endif

struct Pair {
  char tag;
  double weight;
};
struct alignas(256) Aligned {
  int value;
};

__managed__ int x = 7;
__device__ __managed__ u64 counter;
__managed__ int table[4] = {1, 2, 3, 4};
__managed__ Pair pair = {'p', 1.5};
__managed__ Aligned aligned = {9};
static __managed__ int own = 11;
template <class T> __managed__ T typed = T(5);
namespace {
__managed__ short hidden = 13;
}

// nvcc leaves a read from a static constructor undefined.
#ifndef __NVCC__
static int early = x;
#else
static int early = 7;
#endif

__host__ __device__ int through_addresses(int which) {
  int *places[] = {&x, &table[2], &own};
  int *chosen = which ? &table[1] : &aligned.value;
  return *places[which] + *chosen;
}

__device__ int next_ticket() {
  static __managed__ int ticket = 5;
  return ADD(ticket, 1);
}

__managed__ int ticket_sum;

__global__ void update() {
  ADD(counter, 1);
  ADD(ticket_sum, next_ticket());
  if (THREAD_INDEX == 0) {
    table[3] = x + through_addresses(1);
    pair.weight *= 2;
    own += hidden;
    typed<int> += 1;
    typed<double> /= 2;
    aligned.value += (size_t)&aligned % 256;
  }
}

int main() {
  printf("first %d %d %d %c %d\n", early, x, table[3], pair.tag, through_addresses(0));
  x = 100;
  hidden = 14;
  update<<<2, BLOCK>>>();
  EXPECT_OK(GPU(DeviceSynchronize)());
  printf("then %llu %d %.1f %d %d %.1f %d %zu\n", counter, table[3], pair.weight, own, typed<int>, typed<double>,
         aligned.value, (size_t)&aligned % 256);
  printf("tickets %d\n", ticket_sum);
  to_symbol(&x, 55);
  printf("copies %d %llu\n", x, from_symbol<u64>(&counter));
  return passed();
}
