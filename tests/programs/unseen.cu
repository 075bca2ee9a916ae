// Launches that do not go through `<<<…>>>`. The argument says how they are made.
#include "gpu.h"

#include <devshadow.h>
#include <string.h>

DEVSHADOW_STREAM int marks;

// The linker's `--wrap` leaves this name for the function itself, so no linked library sees the call.
#if IS_HIP
#define BEHIND_THE_LIBRARY __real_hipLaunchKernel
#else
#define BEHIND_THE_LIBRARY __real_cudaLaunchKernel
#endif
extern "C" int BEHIND_THE_LIBRARY(const void *, dim3, dim3, void **, size_t, void *);

__device__ int after;

__global__ void square(int side) {
  devshadow_append(marks, side * side);
  after = 7;
}

__global__ void slow(long trips) {
  for (volatile long trip = 0; trip < trips; trip = trip + 1) {}
  devshadow_append(marks, 1);
}

int main(int count, char **arguments) {
  auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
  int side = 65538;
  void *parameters[] = {&side}, *first, *second;
  if (is("hidden")) {
    EXPECT_OK(BEHIND_THE_LIBRARY((void *)square, 1, 1, parameters, 0, nullptr));
  } else if (is("beside")) {
    // Loading a kernel waits for all others, so each runs once beforehand.
    square<<<1, 1>>>(3);
    slow<<<1, 1>>>(0);
    EXPECT_OK(GPU(DeviceSynchronize)());
    EXPECT_OK(GPU(StreamCreateWithFlags)(&first, 1) + GPU(StreamCreateWithFlags)(&second, 1));
    slow<<<1, 1, 0, first>>>(1 << 22);
    side = 2;
    EXPECT_OK(BEHIND_THE_LIBRARY((void *)square, 1, 1, parameters, 0, second));
#if !IS_HIP
  } else if (is("entry-point")) {
    int (*launch)(void *, int, int, int, int, int, int, int, void *, void **, void **);
    EXPECT_OK(cudaGetDriverEntryPoint("cuLaunchKernel", (void **)&launch, 0, nullptr));
    EXPECT_OK(cudaGetFuncBySymbol(&first, (void *)square));
    EXPECT_OK(launch(first, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
#endif
  }
  EXPECT_OK(GPU(DeviceSynchronize)());
  EXPECT_EQ(from_symbol<int>(&after), 7);
  return passed();
}
