#include "gpu.h"

extern "C" __device__ void hook();
extern "C" int progress, total, plain, native;

__global__ void kernel() { hook(); }

int main() {
  kernel<<<1, 1>>>();
  EXPECT_OK(GPU(DeviceSynchronize)());
  EXPECT_EQ(progress, 11);
  EXPECT_EQ(total, 22);
  EXPECT_EQ(from_symbol<int>(&plain), 34);
  EXPECT_EQ(native, 67);
  return passed();
}
