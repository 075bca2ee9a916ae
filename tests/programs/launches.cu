// Launches of each kind. With a tool, its callbacks print each one and work on variables in stream order.
#include "gpu.h"

#include <devshadow.h>

DEVSHADOW_DEVICE u64 hits;
DEVSHADOW_DEVICE u64 step = 1;
DEVSHADOW_PINNED unsigned latest;

extern "C" __global__ void first() { ADD(hits, step), latest = 1; }
extern "C" __global__ void second() { ADD(hits, 10 * step), latest = 2; }

static void *own_stream;

#ifndef NO_TOOL
static devshadow_handle handle_of(const char *name) {
  devshadow_variable variable;
  size_t count;
  EXPECT_OK(devshadow_find(name, &variable, 1, &count));
  return variable.handle;
}

static void on_launch(devshadow_phase phase, const devshadow_launch *it, void *) {
  u64 value = it->number;
  if (phase == DEVSHADOW_BEFORE_LAUNCH) {
    printf("%llu %s %ux%u by %u%s%s%s", value, it->kernel ? it->kernel : "-", it->grid[0], it->grid[1], it->block[0],
           it->stream && it->stream == own_stream ? " own" : "", it->is_captured ? " captured" : "",
           it->is_replay ? " replay" : "");
    EXPECT_EQ(devshadow_write(handle_of("step"), 0, 8, &value, it->device, it->stream), it->is_captured);
    EXPECT_EQ(devshadow_zero(handle_of("hits"), 0, 8, it->device, it->stream), it->is_captured);
  } else {
    value = 0;
    EXPECT_EQ(devshadow_read(handle_of("hits"), 0, 8, &value, it->device, it->stream), it->is_captured);
    printf(": status %d, hits %llu\n", it->status, value);
  }
}
#endif

int main() {
#ifndef NO_TOOL
  EXPECT_OK(devshadow_add_launch(on_launch, nullptr));
#endif
  void *graph, *replay;
  first<<<2, 5>>>();
  EXPECT_OK(GPU(DeviceSynchronize)());
  EXPECT_OK(GPU(StreamCreateWithFlags)(&own_stream, 1));
  second<<<1, 3, 0, own_stream>>>();
  EXPECT_OK(GPU(StreamBeginCapture)(own_stream, 0));
  first<<<1, 7, 0, own_stream>>>();
  EXPECT_OK(GPU(StreamEndCapture)(own_stream, &graph));
  EXPECT_OK(GPU(GraphInstantiateWithFlags)(&replay, graph, 0));
  EXPECT_OK(GPU(GraphLaunch)(replay, own_stream));
  EXPECT_OK(GPU(DeviceReset)());
#ifndef NO_TOOL
  EXPECT_OK(devshadow_remove_launch(on_launch, nullptr));
#endif
  first<<<1, 4>>>();
  return passed();
}
