// `app CASE` is correct, and in `app CASE bad` an index wraps. No address is far from `cells`.
#include "gpu.h"

#include <string.h>

__device__ long long result;
__device__ char cells[64];

// As CUDA's own, these are unsigned.
#if IS_HIP
#define BLOCK_INDEX __builtin_amdgcn_workgroup_id_x()
#define LANE __builtin_amdgcn_workitem_id_x()
#else
#define BLOCK_INDEX unsigned(__nvvm_read_ptx_sreg_ctaid_x())
#define LANE unsigned(__nvvm_read_ptx_sreg_tid_x())
#endif

__global__ void widened(int pitch) {
  long long start = BLOCK_INDEX * pitch;
  result = start;
}

__global__ void address(unsigned row, unsigned width) { cells[row * width] = 1; }

__global__ void made_signed(unsigned size, long long count) {
  int i = BLOCK_INDEX * size + LANE;
  result = i < count;
}

__device__ unsigned index_of_thread(unsigned size) { return BLOCK_INDEX * size + LANE; }

__global__ void returned(unsigned size) { result = index_of_thread(size); }

__global__ void narrowed(size_t row, size_t width) {
  int i = row * width;
  cells[i] = 1;
}

__global__ void strided(int count, unsigned stride) {
  int trips = 0;
  for (int i = LANE; i < count && trips < 3; i += stride)
    result = ++trips;
}

__global__ void harmless(int offset, unsigned large, size_t count, size_t packed) {
  int left = LANE - 1;
  size_t wrapped = LANE - 1;
  unsigned hash = (LANE + 7) * 2654435761u, above = ~0u << LANE % 32, state = LANE * 1664525 + 1013904223;
  result = left + (wrapped < count) + (size_t)hash + (size_t)above + ((size_t)state * count >> 32);
  cells[LANE + 8 + offset] = cells[(LANE + 2) * large % 64] + cells[(LANE * large) & 63] + cells[(unsigned)packed];
  result += large + LANE;
  for (unsigned i = 3; i < 4; --i)
    cells[i] = 1;
}

int main(int argc, char **argv) {
  auto is = [&](const char *name) { return !strcmp(argv[1], name); };
  int bad = argc > 2;
  if (is("widened"))
    widened<<<4 + bad, 1>>>(1 << 30);
  if (is("address"))
    address<<<1, 1>>>(bad << 16, 1 << 16);
  if (is("signed"))
    made_signed<<<2 + bad, 1>>>(1 << 30, 1ll << 40);
  if (is("returned"))
    returned<<<4 + bad, 1>>>(1 << 30);
  if (is("narrowed"))
    narrowed<<<1, 1>>>(bad << 16, 1 << 16);
  if (is("strided"))
    strided<<<1, 1>>>(1 << 30 | bad, 1 << 30);
  if (is("harmless"))
    harmless<<<1, 4>>>(-3, 4000000000u, 10, 1ull << 40 | 5);
  return GPU(DeviceSynchronize)() ? 3 : passed();
}
