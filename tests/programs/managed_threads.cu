// Eight host threads make the first access at once, and the values outlive a reset.
#include "gpu.h"

#include <thread>

__managed__ int slots[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__managed__ u64 sum;

__global__ void add_up() { ADD(sum, (u64)slots[THREAD_INDEX]); }

static void square(int index) { slots[index] *= slots[index]; }

int main() {
  std::thread threads[8];
  for (int i = 0; i < 8; ++i)
    threads[i] = std::thread(square, i);
  for (std::thread &thread : threads)
    thread.join();
  for (int round = 0; round < 2; ++round) {
    add_up<<<1, 8>>>();
    EXPECT_OK(cudaDeviceSynchronize());
    printf("%llu\n", sum);
    EXPECT_OK(cudaDeviceReset());
  }
  return passed();
}
