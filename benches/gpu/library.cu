// The run-time library's costs, each interleaved with its peer.
#include "timing.h"

#include <devshadow.h>

constexpr int COUNTERS = 10000;

// See tests/passes/inject.cpp.
extern "C" __device__ void pass_counters(int count) noexcept;
__global__ void empty() { pass_counters(COUNTERS); }

// `--wrap` gives the runtime's own function this name.
using Launch = cudaError_t(const void *, dim3, dim3, void **, size_t, cudaStream_t);
extern "C" Launch __real_cudaLaunchKernel;

static double hundred_launches(Launch *launch) {
  check(cudaDeviceSynchronize());
  return host_milliseconds([=] {
    for (int i = 0; i < 100; ++i)
      check(launch((const void *)empty, 1, 1, nullptr, 0, nullptr));
  });
}

int main() {
  compare("launch", "bare-launch", 2001, [] { return hundred_launches(cudaLaunchKernel); },
          [] { return hundred_launches(__real_cudaLaunchKernel); });

  size_t count;
  printf("manifest %f\n", host_milliseconds([&] { check(devshadow_list(nullptr, 0, &count)); }));
  devshadow_snapshot *snapshot;
  auto take = [&] { check(devshadow_snapshot_take(snapshot, nullptr)); };
  printf("first-snapshot %f\n", host_milliseconds([&] {
           check(devshadow_snapshot_create(nullptr, 0, DEVSHADOW_CURRENT_DEVICE, &snapshot));
           take();
         }));
  void *plain;
  std::vector<unsigned long long> values(COUNTERS);
  check(cudaMalloc(&plain, COUNTERS * 8));
  auto copy = [&] { check(cudaMemcpy(values.data(), plain, COUNTERS * 8, cudaMemcpyDeviceToHost)); };
  compare("snapshot", "plain-copy", 1001, [&] { return host_milliseconds(take); }, [&] { return host_milliseconds(copy); });

  std::vector<devshadow_variable> variables(COUNTERS);
  check(devshadow_list(variables.data(), COUNTERS, &count));
  printf("one-by-one %f\n", host_milliseconds([&] {
           for (int i = 0; i < COUNTERS; ++i)
             check(devshadow_read(variables[i].handle, 0, 8, &values[i], DEVSHADOW_CURRENT_DEVICE, nullptr));
         }));
  for (int i = 0; i < COUNTERS; ++i)
    check(values[i] != i || *(const unsigned long long *)devshadow_snapshot_value(snapshot, i) != i);
}
