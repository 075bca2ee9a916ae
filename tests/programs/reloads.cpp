// Loads, uses and unloads libraries.
//
//   reloads [ROUNDS]              `./libcounted.so`, 100 times by default
//   reloads ROUNDS LIBRARY...     a thread for each library, and one that launches from `./libstays.so`
#include "gpu.h"

#include <dlfcn.h>

#include <atomic>
#include <thread>
#include <vector>

static void launch_in(void *library, int threads) {
  EXPECT_EQ(library != nullptr, true);
  EXPECT_OK(((int (*)(int))dlsym(library, "launch_in_library"))(threads));
}

// Otherwise CUDA ends its context with each unload, and takes 155 ms to make the next.
static void hold_context() {
  void *driver = IS_HIP ? nullptr : dlopen("libcuda.so.1", RTLD_NOW), *context;
  if (driver)
    EXPECT_OK(((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0));
}

static void reload(const char *path, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    void *library = dlopen(path, RTLD_NOW);
    launch_in(library, 32);
    if (round == 10)
      hold_context();
    EXPECT_OK(dlclose(library));
    EXPECT_EQ(dlopen(path, RTLD_NOW | RTLD_NOLOAD) == nullptr, true);
  }
}

int main(int count, char **arguments) {
  if (count <= 2)
    return reload("./libcounted.so", count == 2 ? atoi(arguments[1]) : 100), passed();
  void *stays = dlopen("./libstays.so", RTLD_NOW);
  launch_in(stays, 1);
  auto launch = (int (*)(int))dlsym(stays, "launch_in_library");
  std::atomic<int> busy(count - 2);
  std::vector<std::thread> threads;
  for (int i = 2; i < count; ++i)
    threads.emplace_back([&, i] { reload(arguments[i], atoi(arguments[1])), --busy; });
  int launches = 1;
  for (; busy; ++launches)
    EXPECT_OK(launch(1));
  for (std::thread &thread : threads)
    thread.join();
  printf("stays %d\n", launches);
  return passed();
}
