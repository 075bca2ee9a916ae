/* Flushes after every launch. Linked with counted.cu's -DLIBRARY. */
#include "gpu.h"

#include <devshadow.h>

int launch_in_library(int threads);

int main(void) {
  for (int round = 0; round < 60; ++round) {
    EXPECT_OK(launch_in_library(2));
    EXPECT_OK(devshadow_flush());
  }
  EXPECT_OK(launch_in_library(5));
  return passed();
}
