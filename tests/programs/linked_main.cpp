// A plain C++ file reads counters that were added to other files.
#include "gpu.h"

#include <time.h>

extern "C" u64 total, helped;
extern "C" u64 dotted asm("dotted.name");
extern "C" int answer(), setting;
void launch_first();
u64 launch_second(), helper_calls();

int main() {
  launch_first();
  EXPECT_EQ(launch_second(), 32 * 111);
  EXPECT_EQ(from_symbol<u64>(&total), 32 * 111);
  EXPECT_EQ(from_symbol<u64>(&dotted), 64);
  EXPECT_EQ(from_symbol<u64>(&helped), 64);
  EXPECT_EQ(helper_calls(), 32);
  EXPECT_EQ(answer(), 42);
  EXPECT_EQ(setting, 7);
  EXPECT_EQ(clock() >= 0, true);
  return passed();
}
