// What `devshadow run` adds to a launch through the driver, interleaved with the driver's own function.
#include "timing.h"

#include <cuda.h>
#include <devshadow.h>
#include <dlfcn.h>

DEVSHADOW_DEVICE int watched;
__global__ void empty() {}

using Launch = decltype(cuLaunchKernel);

static double hundred_launches(Launch *launch, CUfunction kernel) {
  check(cudaDeviceSynchronize());
  return host_milliseconds([=] {
    for (int i = 0; i < 100; ++i)
      check(launch(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  });
}

int main() {
  CUfunction kernel;
  check(cudaGetFuncBySymbol(&kernel, (const void *)empty));
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  auto plain_dlsym = (decltype(&dlsym))dlvsym(dlopen("libc.so.6", RTLD_NOW), "dlsym", "GLIBC_2.34");
  auto hooked = (Launch *)dlsym(driver, "cuLaunchKernel"), bare = (Launch *)plain_dlsym(driver, "cuLaunchKernel");
  check(hooked == bare);
  compare("launch", "bare-launch", 2001, [=] { return hundred_launches(hooked, kernel); },
          [=] { return hundred_launches(bare, kernel); });
}
