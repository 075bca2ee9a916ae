// A libFuzzer harness. MODE picks what the kernel does, and how the harness launches it and waits.
#include "gpu.h"

#include <stdint.h>
#include <string.h>

struct Input {
  u64 word;
  char rest[8];
};

__device__ int sink;

static __device__ void go_wrong(bool traps, int by) {
  if (traps)
    __builtin_trap();
  sink = 0x7fffffff + by;
}

__global__ void compare(Input input, bool traps) {
  if (THREAD_INDEX == 70 && input.word == 0x5a17c0defee1deadull)
    go_wrong(traps, 1 + (input.rest[0] & 1));
}

// Only the number of trips tells of progress here.
static __device__ __attribute__((always_inline)) void spell_out(Input input) {
  int depth = 0;
#pragma nounroll
  while (depth < 4 && (char)(input.word >> 8 * depth) == "GPU!"[depth])
    ++depth;
  if (depth == 4)
    __builtin_trap();
}

__global__ void spell(Input input) { spell_out(input); }

// A function that is called keeps its counts in memory, and every launch of a graph must clear them.
__device__ Input replayed;
__device__ __attribute__((noinline)) void spell_in_a_call() { spell_out(replayed); }
__global__ void spell_replayed() { spell_in_a_call(); }

static void launch_as_graph(const Input &input) {
  static void *stream, *graph, *replay;
  if (!stream) {
    EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, 0));
    EXPECT_OK(GPU(StreamBeginCapture)(stream, 0));
    spell_replayed<<<1, 1, 0, stream>>>();
    EXPECT_OK(GPU(StreamEndCapture)(stream, &graph));
    EXPECT_OK(GPU(GraphInstantiateWithFlags)(&replay, graph, 0));
  }
  EXPECT_OK(GPU(MemcpyToSymbol)(&replayed, &input, sizeof input, 0, 1));
  EXPECT_OK(GPU(GraphLaunch)(replay, stream));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *mode = getenv("MODE");
  Input input = {};
  memcpy(&input, data, size < sizeof input ? size : sizeof input);
  if (strstr(mode, "graph"))
    launch_as_graph(input);
  else if (strstr(mode, "spell"))
    spell<<<1, 1>>>(input);
  else
    compare<<<2, BLOCK>>>(input, strstr(mode, "trap"));
  if (!strstr(mode, "unwaited"))
    (void)GPU(DeviceSynchronize)();
  if (strstr(mode, "reset"))
    (void)GPU(DeviceReset)();
  return 0;
}
