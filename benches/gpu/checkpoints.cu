// The worst case for checkpoints: a program that does nothing but launch and wait.
#include "timing.h"

__global__ void empty() {}

// `--wrap` gives the runtime's own function this name.
extern "C" cudaError_t __real_cudaDeviceSynchronize();

static double launch_and_wait(cudaError_t (*wait)()) {
  return host_milliseconds([=] {
    for (int i = 0; i < 1000; ++i) {
      empty<<<1, 1>>>();
      check(wait());
    }
  });
}

// Checkpoints may take a share of the whole run, so the peer's turns would add to their budget.
int main() {
  check(cudaFree(nullptr));
  const int TURNS = 200;
  double ours = 0, peer = 0;
  for (int turn = 0; turn < TURNS; ++turn)
    ours += launch_and_wait(cudaDeviceSynchronize);
  for (int turn = 0; turn < TURNS; ++turn)
    peer += launch_and_wait(__real_cudaDeviceSynchronize);
  printf("wait %f\nbare-wait %f\n", ours / TURNS, peer / TURNS);
}
