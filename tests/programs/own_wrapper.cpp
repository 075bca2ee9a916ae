// A project's own launch hook, for its own --wrap.
#include "gpu.h"

#define JOINED(a, b) a##b
#define PREFIXED(prefix, name) JOINED(prefix, name)

extern "C" int PREFIXED(__real_, GPU(LaunchKernel))(const void *, dim3, dim3, void **, size_t, void *);

extern "C" int PREFIXED(__wrap_, GPU(LaunchKernel))(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                                    size_t shared, void *stream) {
  printf("own hook: %u threads\n", block.x);
  return PREFIXED(__real_, GPU(LaunchKernel))(kernel, grid, block, arguments, shared, stream);
}
