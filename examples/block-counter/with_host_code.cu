// The same kernel, with host code that sets the pass's input and reads its counts.

#define main run_app
#include "app.cu"
#undef main

#include <vector>

// The pass makes these. devshadow turns the declarations into their shadows.
extern "C" unsigned long long count_step;
extern "C" unsigned long long block_counts[];

int main() {
  unsigned long long step = 10;
  size_t size = 0;
  cudaMemcpyToSymbol(count_step, &step, sizeof step);
  cudaGetSymbolSize(&size, (const void *)block_counts);
  if (int status = run_app())
    return status;

  std::vector<unsigned long long> counts(size / sizeof *block_counts);
  cudaMemcpyFromSymbol(counts.data(), (const void *)block_counts, size);
  for (size_t block = 0; block < counts.size(); ++block)
    printf("block %zu: %llu\n", block, counts[block]);
}
