/* A tool with no GPU code, for the link line or `devshadow run --tool`. */
#include "gpu.h"

#include <devshadow.h>
#include <string.h>

static void report(devshadow_point point, int device, void *user) {
  devshadow_variable copies[8];
  size_t count;
  u64 value, total = 0;
  EXPECT_OK(devshadow_find("hits", copies, 8, &count));
  for (size_t i = 0; i < count; ++i) {
    EXPECT_OK(devshadow_read(copies[i].handle, 0, sizeof value, &value, device, NULL));
    total += value;
  }
  printf("tool: %llu at point %d\n", total, point);
}

static void loaded(const devshadow_variable *variables, size_t count, void *user) {
  printf("tool: a unit with %zu\n", count);
  for (size_t i = 0; i < count; ++i) {
    u64 step = 2, *address;
    devshadow_status status = devshadow_pinned_address(variables[i].handle, (void **)&address);
    EXPECT_EQ(status, variables[i].kind == DEVSHADOW_KIND_PINNED ? DEVSHADOW_OK : DEVSHADOW_ERROR_ARGUMENT);
    if (status == DEVSHADOW_OK)
      *address += 1000;
    if (!strcmp(variables[i].name, "step"))
      EXPECT_OK(devshadow_write(variables[i].handle, 0, sizeof step, &step, DEVSHADOW_CURRENT_DEVICE, NULL));
  }
}

__attribute__((constructor)) static void start(void) {
  EXPECT_OK(devshadow_add_last_read(report, NULL));
  EXPECT_OK(devshadow_add_unit_loaded(loaded, NULL));
}
