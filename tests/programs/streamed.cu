// Kernels that append to streams, and a tool that checks each record. The argument picks a scenario.
#include "gpu.h"

#include <devshadow.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct Event {
  unsigned thread, step, salt, check;
};
template <int SIZE> struct Blob {
  unsigned char bytes[SIZE];
};

DEVSHADOW_STREAM DEVSHADOW_FIELDS("thread, step, salt, check") Event events;
DEVSHADOW_STREAM Blob<1> blobs1;
DEVSHADOW_STREAM Blob<3> blobs3;
DEVSHADOW_STREAM Blob<12> blobs12;
static DEVSHADOW_STREAM Blob<256> blobs256;

// tests/suite/streams.rs has these two as well.
constexpr unsigned steps_of(unsigned thread) { return thread * 7 % 50; }
constexpr unsigned check_of(unsigned thread, unsigned step) { return (thread + step) % 3 ? thread * step : ~step; }

static __device__ void walk(unsigned salt) {
  unsigned thread = THREAD_INDEX;
  for (unsigned step = 0; step < steps_of(thread); ++step)
    if ((thread + step) % 3)
      devshadow_append(events, Event{thread, step, salt, thread * step});
    else
      devshadow_append(events, Event{thread, step, salt, ~step});
}

template <int SIZE> static __device__ Blob<SIZE> blob(unsigned first) {
  Blob<SIZE> made;
  for (int i = 0; i < SIZE; ++i)
    made.bytes[i] = first + i;
  return made;
}

__global__ void diverge(unsigned salt) { walk(salt); }
__global__ void replayed() { walk(0); }
__global__ void fault() { __builtin_trap(); }

__global__ void sized() {
  unsigned thread = THREAD_INDEX;
  devshadow_append(blobs1, blob<1>(thread));
  if (thread % 2)
    devshadow_append(blobs3, blob<3>(thread));
  else
    devshadow_append(blobs12, blob<12>(thread));
  devshadow_append(blobs256, blob<256>(thread));
}

constexpr unsigned SALTS = 13, MANY_BLOCKS = 300;
static const char *scenario;
static unsigned taken[SALTS][MANY_BLOCKS * BLOCK];
static u64 delivered, lost, unknown, launch_sum, first_bytes[257];

static bool is(const char *name) { return !strcmp(scenario, name); }

static void check_event(const Event &event, u64 launch) {
  unsigned &count = taken[event.salt][event.thread];
  EXPECT_EQ(event.check, check_of(event.thread, event.step));
  if (is("drop")) {
    EXPECT_EQ(event.step >= count, true);
    count = event.step + 1;
  } else {
    EXPECT_EQ(event.step, count++ % steps_of(event.thread));
  }
  if (event.salt && launch)
    EXPECT_EQ(launch, event.salt);
}

static void on_records(const devshadow_batch *batch, void *) {
  while (is("stuck"))
    pause();
  if (is("drop"))
    usleep(1000);
  ADD(delivered, batch->count), ADD(lost, batch->lost);
  ADD(unknown, batch->launch ? 0 : batch->count), ADD(launch_sum, batch->launch * batch->count);
  EXPECT_EQ((size_t)batch->records % 16, 0);
  for (size_t i = 0; i < batch->count; ++i) {
    auto *bytes = (const unsigned char *)batch->records + i * batch->record_size;
    if (!strcmp(batch->stream, "events")) {
      check_event(*(const Event *)bytes, batch->launch);
      continue;
    }
    ADD(first_bytes[batch->record_size], bytes[0]);
    for (size_t at = 0; at < batch->record_size; ++at)
      EXPECT_EQ(bytes[at], (bytes[0] + at) % 256);
  }
}

static u64 records_of(unsigned threads) { return threads ? steps_of(threads - 1) + records_of(threads - 1) : 0; }

// Each launch's salt is its number. Returns how many records it makes.
static u64 launch(unsigned blocks, unsigned threads, void *stream = nullptr) {
  static unsigned number;
  diverge<<<blocks, threads, 0, stream>>>(++number);
  EXPECT_OK(GPU(GetLastError)());
  return records_of(blocks * threads);
}

static u64 play() {
  u64 made = 0;
  void *stream, *graph, *replay;
  if (is("long") || is("drop") || is("stuck"))
    return launch(MANY_BLOCKS, BLOCK);
  if (is("sizes")) {
    sized<<<4, BLOCK>>>();
    return 3 * 4 * BLOCK;
  }
  if (is("graph")) {
    EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, 1));
    EXPECT_OK(GPU(StreamBeginCapture)(stream, 0));
    replayed<<<2, BLOCK, 0, stream>>>();
    EXPECT_OK(GPU(StreamEndCapture)(stream, &graph));
    EXPECT_OK(GPU(GraphInstantiateWithFlags)(&replay, graph, 0));
    EXPECT_OK(GPU(GraphLaunch)(replay, stream));
    EXPECT_OK(GPU(GraphLaunch)(replay, stream));
    return 2 * records_of(2 * BLOCK);
  }
  if (is("concurrent")) {
    for (unsigned i = 1; i < SALTS; ++i) {
      EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, 1));
      made += launch(8, BLOCK, stream);
    }
    return made;
  }
  made += launch(1, 45);
  int devices;
  EXPECT_OK(GPU(GetDeviceCount)(&devices));
  EXPECT_OK(is("reset") ? GPU(DeviceReset)() : GPU(SetDevice)(devices - 1));
  made += launch(1, 1024);
  EXPECT_OK(GPU(DeviceSynchronize)());
  if (is("fault"))
    fault<<<1, 1>>>();
  if (is("kill"))
    sleep(1), raise(SIGKILL);
  return made;
}

int main(int, char **arguments) {
  scenario = arguments[1];
#ifdef NO_TOOL
  play();
#else
  EXPECT_OK(devshadow_add_records(on_records, nullptr));
  u64 made = play();
  if (is("stuck"))
    return GPU(DeviceSynchronize)() || passed();
  EXPECT_EQ(devshadow_flush() == DEVSHADOW_OK || is("fault"), true);
  EXPECT_EQ(delivered + lost, made);
  EXPECT_EQ(lost > 0, is("drop"));
  EXPECT_EQ(unknown == 0 || is("concurrent"), true);
  if (is("graph"))
    EXPECT_EQ(launch_sum, made / 2 * (2 + 3));
  if (is("sizes")) {
    EXPECT_EQ(first_bytes[1], 255 * 128);
    EXPECT_EQ(first_bytes[3], 128 * 128);
    EXPECT_EQ(first_bytes[12], 127 * 128);
    EXPECT_EQ(first_bytes[256], 255 * 128);
  }
  if (is("removed")) {
    EXPECT_OK(devshadow_remove_records(on_records, nullptr));
    launch(MANY_BLOCKS, BLOCK);
    EXPECT_OK(devshadow_flush());
    EXPECT_EQ(delivered, made);
  }
  printf("lost %llu\n", lost);
#endif
  return passed();
}
