// Ways for a run to end. tests/suite/profiles.rs says how often the body of `mark` counts in each.
#include "gpu.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

extern "C" int __llvm_profile_write_file();
extern "C" int __llvm_profile_dump();
extern "C" void __llvm_profile_reset_counters();

__global__ void mark() {
  (void)THREAD_INDEX;
}

__global__ void fault() { __builtin_trap(); }

static bool is(const char *scenario) { return !strcmp(getenv("SCENARIO"), scenario); }

// A later object's constructor calls this, before the profile runtime's has run.
extern "C" void early() {
  if (is("constructor") || is("destructor"))
    mark<<<1, 5>>>();
  if (is("destructor"))
    atexit([] { mark<<<1, 100>>>(); });
}

int main() {
  int *memory, value;
  EXPECT_OK(GPU(Malloc)((void **)&memory, sizeof value));
  if (is("constructor"))
    return 0;
  mark<<<1, 32>>>();
  if (is("reset"))
    __llvm_profile_reset_counters(), mark<<<1, 3>>>();
  if (is("write"))
    __llvm_profile_write_file(), _exit(0);
  if (is("dump"))
    __llvm_profile_dump(), mark<<<1, 3>>>();
  if (is("device-reset"))
    EXPECT_OK(GPU(DeviceReset)());
  if (is("fault") || is("fault-then-abort") || is("abort") || is("kill"))
    EXPECT_OK(GPU(DeviceSynchronize)());
  if (is("copy-then-fault"))
    EXPECT_OK(GPU(Memcpy)(&value, memory, sizeof value, GPU(MemcpyDeviceToHost)));
  while (is("query-then-fault") && GPU(StreamQuery)(nullptr)) {}
  if (is("abort") || is("kill"))
    raise(is("abort") ? SIGABRT : SIGKILL);
  if (strstr(getenv("SCENARIO"), "fault")) {
    fault<<<1, 1>>>();
    if (is("fault-then-abort") && GPU(DeviceSynchronize)())
      abort();
    return GPU(DeviceSynchronize)() ? 3 : 0;
  }
}
