// Uses the library beside a kernel that goes on, or a capture. Linked behind counted.cu with -DMORE.
//
//   bystander SCENARIO TRIPS
#include "gpu.h"

#include <devshadow.h>
#include <initializer_list>
#include <string.h>
#include <thread>

extern "C" const void *count_kernel();

DEVSHADOW_DEVICE u64 started;
DEVSHADOW_PINNED volatile int stop, progress;

// The stand-in is given one trip, and pretends the rest.
__global__ void endless(long trips) {
  ADD(started, 1);
  progress = 1;
  for (long trip = 0; trip < trips && !stop; ++trip)
    ;
  if (trips > 1)
    progress = 2;
}

struct Stopper {
  ~Stopper() {
    EXPECT_EQ(progress, 1);
    puts("the kernel was not waited for");
    stop = 1;
  }
};

static devshadow_handle named(const char *name) {
  devshadow_variable found;
  size_t count;
  EXPECT_OK(devshadow_find(name, &found, 1, &count));
  return found.handle;
}

static int value_of(const char *name, void *stream) {
  int value;
  EXPECT_OK(devshadow_read(named(name), 0, sizeof value, &value, 0, stream));
  return value;
}

static void *new_stream(unsigned non_blocking) {
  void *stream;
  EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, non_blocking));
  return stream;
}

static void take_snapshot(void *stream, u64 hits) {
  devshadow_handle chosen[] = {named("hits"), named("bins")};
  devshadow_snapshot *snapshot;
  EXPECT_OK(devshadow_snapshot_create(chosen, 2, 0, &snapshot));
  EXPECT_OK(devshadow_snapshot_take(snapshot, stream));
  EXPECT_EQ(*(const u64 *)devshadow_snapshot_value(snapshot, 0), hits);
  devshadow_snapshot_destroy(snapshot);
}

static void beside_a_capture(void *aside) {
  void *captured = new_stream(0), *graph;
  int value;
  EXPECT_OK(GPU(StreamBeginCapture)(captured, 0));
  EXPECT_OK(GPU(LaunchKernel)(count_kernel(), 1, 32, nullptr, 0, captured));
  auto use = [&] {
    EXPECT_EQ(value_of("hits", aside), 32);
    take_snapshot(aside, 32);
    for (void *stream : {captured, (void *)nullptr})
      EXPECT_EQ(devshadow_read(named("hits"), 0, sizeof value, &value, 0, stream), DEVSHADOW_ERROR_ARGUMENT);
    EXPECT_EQ(devshadow_flush(), DEVSHADOW_ERROR_GPU);
    EXPECT_OK(GPU(GetLastError)());
  };
  std::thread(use).join();
  use();
  EXPECT_OK(GPU(StreamEndCapture)(captured, &graph));
}

int main(int, char **arguments) {
  auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
  void *aside = new_stream(1);
  if (!is("capture"))
    static Stopper between_our_exit_handler_and_the_runtimes;
  if (is("callback"))
    devshadow_add_last_read([](devshadow_point, int, void *) { printf("called with %d\n", value_of("started", nullptr)); }, nullptr);
  EXPECT_OK(GPU(LaunchKernel)(count_kernel(), 1, 32, nullptr, 0, nullptr));
  EXPECT_OK(GPU(DeviceSynchronize)());
  if (is("capture"))
    return beside_a_capture(aside), passed();

  endless<<<1, 1>>>(atol(arguments[2]));
  while (value_of("progress", nullptr) == 0)
    ;
  if (is("read")) {
    EXPECT_EQ(value_of("started", aside), 1);
    take_snapshot(aside, 32);
  }
  return passed();
}
