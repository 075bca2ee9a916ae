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
__global__ void spell(Input input) {
  int depth = 0;
#pragma nounroll
  while (depth < 4 && (char)(input.word >> 8 * depth) == "GPU!"[depth])
    ++depth;
  if (depth == 4)
    __builtin_trap();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *mode = getenv("MODE");
  Input input = {};
  memcpy(&input, data, size < sizeof input ? size : sizeof input);
  if (strstr(mode, "spell"))
    spell<<<1, 1>>>(input);
  else
    compare<<<2, BLOCK>>>(input, strstr(mode, "trap"));
  if (!strstr(mode, "unwaited"))
    (void)GPU(DeviceSynchronize)();
  if (strstr(mode, "reset"))
    (void)GPU(DeviceReset)();
  return 0;
}
