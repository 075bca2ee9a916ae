// Loads, uses and unloads a library 100 times.
#include "gpu.h"

#include <dlfcn.h>

int main() {
  for (int round = 0; round < 100; ++round) {
    void *library = dlopen("./libcounted.so", RTLD_NOW);
    EXPECT_EQ(library != nullptr, true);
    EXPECT_OK(((int (*)(int))dlsym(library, "launch_in_library"))(32));
    EXPECT_OK(dlclose(library));
    EXPECT_EQ(dlopen("./libcounted.so", RTLD_NOW | RTLD_NOLOAD) == nullptr, true);
  }
  return passed();
}
