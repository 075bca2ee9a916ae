// The host watches a kernel that runs until the host tells it to stop. Its first launch is captured.
#include "gpu.h"

#include <devshadow.h>

DEVSHADOW_PINNED volatile u64 beats;
DEVSHADOW_PINNED volatile int stop;

__global__ void beat() {
  while (!stop)
    beats = beats + 1;
}

int main() {
  void *stream, *graph, *instance;
  EXPECT_OK(cudaStreamCreateWithFlags(&stream, 0));
  EXPECT_OK(cudaStreamBeginCapture(stream, 0));
  beat<<<1, 1, 0, stream>>>();
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  EXPECT_OK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
  EXPECT_OK(cudaGraphLaunch(instance, stream));

  const int still_running = 600;
  for (int rise = 0; rise < 100; ++rise) {
    for (u64 before = beats; beats == before;)
      ;
    EXPECT_EQ(cudaStreamQuery(stream), still_running);
  }
  stop = 1;
  EXPECT_OK(cudaDeviceSynchronize());
  return passed();
}
