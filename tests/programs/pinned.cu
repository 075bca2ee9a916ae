// Pinned variables, from source and from a pass. Compiled with pinned=made.
#include "gpu.h"

#include <devshadow.h>
#include <thread>
#include <vector>

DEVSHADOW_PINNED u64 progress = 100;
static DEVSHADOW_PINNED int trace[4] = {1, 2, 3, 4};
DEVSHADOW_PINNED const char *label = "host text";
extern "C" u64 made;

__global__ void work() {
  ADD(progress, 1);
  ADD(PASS_MADE(u64, "@made = internal addrspace(1) global i64 5"), 2);
}

__global__ void record_then_trap() {
  *(volatile int *)&trace[3] = trace[0] + trace[2] + (label != nullptr);
#ifdef __CUDA_ARCH__
  __nvvm_membar_sys();
#endif
  __builtin_trap();
}

static void work_on(int device) {
  EXPECT_OK(GPU(SetDevice)(device));
  work<<<1, 32>>>();
  EXPECT_OK(GPU(DeviceSynchronize)());
}

int main() {
  EXPECT_EQ(progress + made + label[0], 105 + 'h');
  int devices;
  EXPECT_OK(GPU(GetDeviceCount)(&devices));
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; ++i)
    threads.emplace_back(work_on, i % devices);
  for (std::thread &thread : threads)
    thread.join();
  EXPECT_EQ(progress, 100 + 8 * 32);
  EXPECT_EQ(made, 5 + 8 * 64);

  trace[0] = 40;
  EXPECT_OK(GPU(DeviceReset)());
  EXPECT_EQ(progress, 100 + 8 * 32);
  work<<<1, 4>>>();
  EXPECT_OK(GPU(DeviceSynchronize)());
  EXPECT_EQ(progress, 100 + 8 * 32 + 4);

  record_then_trap<<<1, 1>>>();
  EXPECT_EQ(GPU(DeviceSynchronize)() != 0, true);
  EXPECT_EQ(trace[3], 44);
  return passed();
}
