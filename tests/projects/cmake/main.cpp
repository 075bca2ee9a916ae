#include <devshadow.h>

#include <cstdio>

int run();

int main() {
  int total = run();
  devshadow_variable counts;
  size_t copies;
  unsigned long long first = 0;
  if (devshadow_find("block_counts", &counts, 1, &copies) ||
      devshadow_read(counts.handle, 0, sizeof first, &first, DEVSHADOW_CURRENT_DEVICE, nullptr))
    puts(devshadow_error_message());
  printf("total %d, first block %llu\n", total, first);
}
