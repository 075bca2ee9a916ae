// Source statics, compiled with include=quiet;include=hidden.
#include "gpu.h"

// The host's first use comes after the kernel, which breaks clang's own -fgpu-rdc link.
static __device__ int late = 42;
static __constant__ int late_step = 1;

// The host never uses these two, but can name them as the device does.
static __device__ int quiet = 5;
namespace {
__device__ int hidden = 6;
}
extern "C" int quiet_shadow asm("_ZL5quiet"), hidden_shadow asm("_ZN12_GLOBAL__N_16hiddenE");

__global__ void bump() {
  late += late_step;
  hidden += quiet;
}

int main() {
  to_symbol(&quiet_shadow, 50);
  bump<<<1, 1>>>();
  EXPECT_EQ(from_symbol<int>(&late), 43);
  EXPECT_EQ(from_symbol<int>(&late_step), 1);
  EXPECT_EQ(from_symbol<int>(&hidden_shadow), 56);
  return passed();
}
