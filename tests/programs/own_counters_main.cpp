#include "gpu.h"

#include <dlfcn.h>

extern "C" u64 from_3(int), from_5(int);

int main() {
  EXPECT_EQ(from_3(10), 13);
  EXPECT_EQ(from_5(20), 25);
#ifdef LOADS_LIBRARY
  void *library = dlopen("./lib7.so", RTLD_NOW | RTLD_GLOBAL);
  EXPECT_EQ(library != nullptr, true);
  EXPECT_EQ(((u64(*)(int))dlsym(library, "from_7"))(30), 37);
#endif
  EXPECT_EQ(from_3(1), 14);
  return passed();
}
